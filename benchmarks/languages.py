"""What `context` gives in other languages, with the default embedder and with a multilingual one.

The facts and requests are model-written. Each fact has one request that it bears on, some with no word in common.
"""

import argparse
from statistics import mean

from langmem_plus import Memory

# For each language: pairs of a fact and a request, and then requests that no fact bears on.
SETS = {
    "Spanish": (
        [
            ("No puedo comer marisco.", "Recomiéndame un plato para cenar."),
            ("Mi hermano vive en Bilbao.", "¿Dónde vive mi hermano?"),
            ("Toco el violonchelo desde niña.", "¿Qué instrumento toco?"),
            ("Me da miedo volar.", "Quiero viajar a Roma, ¿tren o avión?"),
            ("La gata se llama Nube.", "¿Cómo se llama mi gata?"),
        ],
        [
            "¿Cuánto mide el Everest?",
            "Explica la inflación.",
            "¿Quién escribió Hamlet?",
            "Ordena esta lista en Python.",
        ],
    ),
    "German": (
        [
            ("Ich vertrage keine Milchprodukte.", "Schlag mir ein Frühstück vor."),
            ("Mein Bruder wohnt in Kiel.", "Wo wohnt mein Bruder?"),
            ("Ich spiele seit Jahren Cello.", "Welches Instrument spiele ich?"),
            ("Ich habe Flugangst.", "Soll ich nach Rom fliegen oder den Zug nehmen?"),
            ("Die Katze heißt Wolke.", "Wie heißt meine Katze?"),
        ],
        ["Wie hoch ist der Everest?", "Erkläre Inflation.", "Wer schrieb Hamlet?", "Sortiere diese Liste in Python."],
    ),
    "Russian": (
        [
            ("Мне нельзя морепродукты.", "Посоветуй блюдо на ужин."),
            ("Мой брат живёт в Самаре.", "Где живёт мой брат?"),
            ("Я с детства играю на виолончели.", "На каком инструменте я играю?"),
            ("Я боюсь летать.", "Еду в Рим: поезд или самолёт?"),
            ("Кошку зовут Тучка.", "Как зовут мою кошку?"),
        ],
        ["Какова высота Эвереста?", "Объясни инфляцию.", "Кто написал Гамлета?", "Отсортируй список в Python."],
    ),
    "Chinese": (
        [
            ("我不能吃海鲜。", "推荐一道晚餐的菜。"),
            ("我哥哥住在成都。", "我哥哥住在哪里？"),
            ("我从小拉大提琴。", "我会什么乐器？"),
            ("我害怕坐飞机。", "去罗马坐火车还是飞机？"),
            ("猫的名字叫云朵。", "我的猫叫什么名字？"),
        ],
        ["珠穆朗玛峰有多高？", "解释一下通货膨胀。", "谁写了哈姆雷特？", "用Python给列表排序。"],
    ),
}


def measure(name, embeddings):
    applied, others, quiet = [], [], []
    with Memory.temporary(embeddings=embeddings, chroma=None) as memory:
        for language, (pairs, unrelated) in SETS.items():
            scope = memory.scope(language)
            for fact, _ in pairs:
                scope.remember(fact)
            memory.flush()
            for fact, request in pairs:
                given = [hit.record.text for hit in scope.context(request).hits]
                applied.append(fact in given)
                others.append(len(set(given) - {fact}))
            quiet += [not scope.context(request).hits for request in unrelated]
    print(f"{name}: applied {mean(applied):.2f} of {len(applied)}, other facts {mean(others):.2f} a request,", end=" ")
    print(f"quiet {mean(quiet):.2f} of {len(quiet)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embedder", help="also measure this model; needs sentence-transformers")
    options = parser.parse_args()
    measure("default embedder", "local")
    if options.embedder:
        from langchain_community.embeddings import HuggingFaceEmbeddings

        measure(options.embedder, HuggingFaceEmbeddings(model_name=options.embedder))
