"""The grammar that the sentence needs. Users name their fields, so it goes by a name's ending."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

PARTICIPLE = re.compile(r"[a-z]{2,}[^e\W]ed|bought|paid|sent|seen|read|spent|sold", re.IGNORECASE)
PLURAL = re.compile(r"(?:[a-z]+ )?[a-z]+[^isu\W]s", re.IGNORECASE)
SINGULAR_ENDINGS = {r"(?<!mov)(?<!cook)ies$": "y", r"(?<=ch|sh|ss)es$|(?<=x)es$": "", r"s$": ""}
PLURAL_VERBS = {"is": "are", "has": "have", "does": "do", "meets": "meet"}


@dataclass(frozen=True)
class Noun:
    one: str
    many: str

    @staticmethod
    def for_events(name: str) -> "Noun":
        """A plural such as "orders" is its own noun. Any other name goes before "event"."""
        if not PLURAL.fullmatch(name):
            return Noun(f"“{name}” event", f"“{name}” events")
        ending = next(each for each in SINGULAR_ENDINGS if re.search(each, name, re.IGNORECASE))
        return Noun(re.sub(ending, SINGULAR_ENDINGS[ending], name, flags=re.IGNORECASE), name)

    @property
    def any_one(self) -> str:
        return f"{'an' if re.match('“?([aeio]|u(?!s|ni))', self.one, re.IGNORECASE) else 'a'} {self.one}"

    def counted(self, number: str) -> str:
        return f"{number} {self.one if number == '1' else self.many}"


def is_participle(name: str) -> bool:
    """Whether it can follow "has", as "viewed" can."""
    return bool(PARTICIPLE.fullmatch(name))


def of_many(predicate: str) -> str:
    """Turns "has orders" into "have orders"."""
    verb, _, rest = predicate.partition(" ")
    return f"{PLURAL_VERBS.get(verb, verb)} {rest}"


def listed(words: Sequence[str], conjunction: str) -> str:
    """With semicolons if an item is a sequence, whose own commas would run into the list's."""
    if len(words) < 2:
        return "".join(words)
    if any(", then " in each for each in words):
        return f"{'; '.join(words[:-1])}; {conjunction} {words[-1]}"
    pause = "," * words[-2].startswith("who either ")  # which closes its alternatives
    return f"{', '.join(words[:-1])}{pause} {conjunction} {words[-1]}"


def phrase(*words: str) -> str:
    return " ".join(filter(None, words))
