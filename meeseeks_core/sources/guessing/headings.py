"""What a column's heading says about its contents."""

import re

_PERSON = (
    "customer|cust|user|person|people|member|contact|client|profile|subscriber|account|lead|visitor"
    "|household|guest|patient|donor|student|employee|external|unique|crm|record"
)
_THING = "order|invoice|transaction|product|item|basket|store|shop|event|session|campaign|line|payment|sku"
_PHONE = "phone|telephone|tel|mobile|cell|cellphone|fax|msisdn|whatsapp|telefon"

_PATTERNS = {
    "bare id": r"^(id|uid|uuid|guid|identifier)$",
    "person id": rf"^({_PERSON}) ?(id|uid|uuid|guid|number|no|nr|key|ref|code)$",
    "thing id": rf"\b({_THING}) ?id$",
    "id": r"\b(ids?|uid|uuid|guid)$|^id\b\D*$",
    "email": r"\be ?mail(s| ?address(es)?)?( \d)?$",
    "phone": rf"\b({_PHONE})( ?(number|num|no|nr|\d|\d value))?$",
    "postcode": r"\b(zip|zip ?code|post ?code|postal ?code|postal|plz|pin ?code)( ?\d)?$",
    "country": r"^((billing|shipping|home|default address|address) )?country( ?code| iso)?$",
    "first_name": r"\b(first ?name|given ?name|forename|fname)$|^first$",
    "last_name": r"\b(last ?name|family ?name|surname|lname)$|^last$",
    "name": rf"^((full|middle|display|nick|maiden|billing|shipping|{_PERSON}) ?)?name$",
    "address": r"\b(address|street|addr)( ?line)?( ?\d)?$",
    "note": r"\b(notes?|comments?|remarks?|message|feedback|bio)$",
    "date": r"(?<!to )\b(date|timestamp|joined|created|updated|dob|birthday|birthdate|seen| at| on)$|^date\b",
    "birth": r"\b(dob|birth|birthday|birthdate|born)\b",
    "tags": r"\btags$|^tag$",
    "code": r"\b(code|sku|upc|ean|isbn|ip|ip ?address)$",
}


def says(heading: str, *meanings: str) -> bool:
    """Whether the heading has any of the meanings, or any at all when none is given."""
    words = _words(heading)
    return any(re.search(_PATTERNS[meaning], words) for meaning in meanings or _PATTERNS)


def is_headed_for(heading: str, kind: str) -> bool:
    return says(heading, kind) if kind in _PATTERNS else kind in _words(heading).split()


def _words(heading: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading[:200])
    return " ".join(re.findall(r"[^\W_]+", spaced)).casefold()
