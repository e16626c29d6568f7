import logging

import pytest
from helpers import Watched, calls, say, texts
from langchain_core.messages import ToolMessage

from langmem_plus import Policy
from langmem_plus._core.redact import redact

BODY = "a1B2c3D4" * 5  # No real key: the prefixes are joined to this at run time.


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("Use ", "sk-" + BODY, " for that."),
        ("", "ghp_" + BODY, ""),
        ("id ", "AKIA" + BODY.upper()[:16], "."),
        ("", f"eyJ{BODY}.{BODY}.{BODY}", ""),
        ("Authorization: Bearer ", BODY, ""),
        ("key:\n", f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n-----END RSA PRIVATE KEY-----", "\nthanks"),
        ("My password is ", "swordfish", "."),
        ("the password for the router is ", "Tr0ub4dor&3", ", I think"),
        ('{"api_key": "', "open sesame", '"}'),
        ("DB_PASSWORD=", "hunter2", "\nDEBUG=1"),
        ("postgres://", "ada:p@ss", "@db.example/app"),
        ("密钥是", "sk-" + BODY, ""),
        ("**Password:** ", "Abc12345!", ""),
        ("<password>", "Abc12345!", "</password>"),
        ("curl -u admin:", "S3cretPw9", " https://example.com"),
        ("My password is “", "Abc 12345!", "”"),
        ("password=", "$ecret123", ""),
        ("password: ", "blue.horse", ""),
        ("password=", "Summer(2020)x", ""),
        ("DB_PASSWORD=", "super_secret", ""),
        ("user=ada password=", "top.secret", ""),
        ("Card ", "4111 1111 1111 1111", ", exp 12/30"),
    ],
)
def test_a_secret_reaches_neither_memory_nor_the_embedder(make, before, secret, after):
    embeddings = Watched()
    ada = make(embeddings=embeddings).scope("ada")
    say(ada, before + secret + after)
    redacted = f"{before}[redacted]{after}"
    assert texts(ada.episodes()) == [redacted]
    assert ada.remember(before + secret + after).text == redacted
    ada.recall(before + secret + after)
    assert not any(secret in text for text in embeddings.documents + embeddings.queries)


@pytest.mark.parametrize(
    "text",
    [
        "My password is too weak, and the secret is patience.",
        "I forgot my password yesterday.",
        "Your new password will be sent tomorrow.",
        "docker run --name mysql -p3306:3306",
        "Order 4111 1111 1111 1112 and flight 1234567890123.",
        "Set max_tokens=100 and read https://example.com:8080/a@b",
        "The risk-assessment-of-the-whole-project is done.",
        "new Client({ apiKey: process.env.SERVICE_API_KEY });",
        'connect(password=os.environ["DB_PASSWORD"], token=os.getenv("TOKEN"))',
        "Client(api_key=settings.service_key, password=getpass())",
        "Client(api_key=SERVICE_API_KEY)",
        "def login(user, password: str) -> None:\n    self.password = password",
        "Client(api_key=api_key, token=response.access_token)",
        'password: "${DB_PASSWORD}"\ntoken: ${{ secrets.DEPLOY_TOKEN }}',
        "curl -u admin:$ADMIN_PW https://example.com",
        "postgres://ada:${DB_PASSWORD}@db.example/app",
        "Write to ada@example.com or +44 20 7946 0958.",
    ],
)
def test_ordinary_text_is_left_alone(ada, text):
    assert texts(say(ada, text)) == [text]


def test_a_fact_s_attribute_can_show_it_to_be_a_secret(ada):
    assert ada.remember("Abc12345!", attribute="password").text == "[redacted]"
    assert ada.remember("Oatmeal", attribute="favorite_cookie").text == "Oatmeal"


def test_tool_arguments_are_redacted(ada):
    ada.record(
        [
            calls("login", "c", user="ada", auth={"password": "x"}, note="sk-" + BODY),
            ToolMessage("ok", tool_call_id="c"),
        ],
        session="s",
    )
    assert ada.actions()[0].data["arguments"] == {"user": "ada", "auth": "[redacted]", "note": "[redacted]"}


def test_more_patterns_are_opt_in(make):
    ada = make(policy=Policy(redact=["secrets", "email", "phone"], redact_patterns=[r"EMP-\d+"])).scope("ada")
    assert texts(say(ada, "ada@example.com, +44 20 7946 0958, EMP-7")) == ["[redacted], [redacted], [redacted]"]


def test_logs_carry_no_text_even_when_an_error_repeats_it(make, caplog):
    def echo(text):
        raise ValueError(f"cannot embed {text}")

    embeddings = Watched()
    ada = make(embeddings=embeddings, strict=False).scope("ada")
    ada.remember("Hello.")
    embeddings.trouble = echo
    with caplog.at_level(logging.DEBUG, "langmem_plus"):
        ada.recall("the zyxwort harvest")
    assert "ValueError" in caplog.text
    assert "zyxwort" not in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "Mein Passwort ist {}.",
        "Мой пароль от почты: {}",
        "我的密码是{}，别告诉别人",
        "Mon mot de passe, c'est {}, ok ?",
    ],
)
def test_a_password_is_known_in_other_languages(text):
    assert redact(text.format("Tiger#42x"), Policy()) == text.format("[redacted]")


@pytest.mark.parametrize(
    "text", ["Ich habe mein Passwort am 12.03.2025 geändert.", "Olvidé la contraseña. Uso Windows11."]
)
def test_talk_of_a_password_in_another_language_stays(text):
    assert redact(text, Policy()) == text
