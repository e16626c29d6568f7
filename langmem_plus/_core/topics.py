"""Everyday topics, which link texts that share no word: "vegetarian" and "dinner", even with no embedder."""

from collections.abc import Iterable

from .terms import terms

_TOPICS = (
    """food eat meal breakfast brunch lunch dinner supper snack dessert recipe cook bake restaurant menu cuisine dish
    grocery takeout takeaway hungry cafe dine catering ingredient diet vegetarian vegan pescatarian keto paleo halal
    kosher gluten lactose dairy peanut nut shellfish seafood fish meat beef pork chicken egg soy spicy pizza pasta
    sushi salad soup cake cheese sugar vegetable fruit mushroom celiac coeliac picnic sandwich burger nutrition""",
    "drink coffee tea wine beer cocktail alcohol caffeine juice beverage sober teetotal",
    """travel trip vacation holiday flight airline airport hotel hostel resort itinerary destination sightseeing
    cruise tourist luggage visa aisle accommodation lodging getaway""",
    "transport commute car vehicle drive bus subway metro taxi rideshare bike bicycle motorcycle suv truck ferry",
    """health doctor medicine medication symptom pain headache allergy allergic asthma diabetes diabetic pregnant
    prescription antibiotic penicillin ibuprofen aspirin injury therapy illness sick painkiller surgery""",
    "exercise workout fitness gym yoga jog marathon cardio swim hike pilates weightlifting",
    "sport football soccer basketball baseball tennis golf hockey cricket rugby athlete stadium",
    "music song album band playlist concert singer jazz opera symphony guitar piano rap listen",
    "movie film cinema tv television sitcom documentary actor netflix anime",
    "novel fiction nonfiction author memoir poetry literature biography audiobook",
    "game gaming multiplayer playstation xbox nintendo puzzle chess rpg",
    "clothes clothing wear outfit dress shirt shoe jacket coat fashion jeans wardrobe fabric",
    "skincare skin makeup cosmetic shampoo hair perfume fragrance moisturizer sunscreen",
    "furniture decor sofa couch bedroom kitchen mattress rug lamp appliance apartment",
    "pet dog cat puppy kitten vet breed animal",
    "learn study course lesson lecture exam textbook tutor classroom school university education",
    """code coding programmer script python javascript typescript java rust sql compiler debug linux editor docker
    kubernetes api css html http json git database dropdown macos frontend backend endpoint""",
    "laptop computer smartphone phone tablet headphones gadget smartwatch camera",
    "invest savings retirement mortgage loan stock portfolio pension tax",
)
_BITS = {term: 1 << index for index, words in enumerate(_TOPICS) for term in terms(words)}

_FOOD, _CODE = (_BITS[term] for term in terms("food code"))
_ALSO_CODE = frozenset(terms("menu health recipe drive bus listen stock fish symptom pain"))
_ALLERGY = frozenset(terms("allergy allergic"))


def topics(text_terms: Iterable[str], *, stated: bool = False) -> int:
    """The topics touched, as a set of bits. A `stated` allergy is to a food, unless the text names another topic."""
    found, bits = _BITS.keys() & text_terms, 0
    if any(_BITS[term] == _CODE for term in found):
        found -= _ALSO_CODE
    for term in found:
        bits |= _BITS[term]
    return bits | _FOOD if stated and found and found <= _ALLERGY else bits
