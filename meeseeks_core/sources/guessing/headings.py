"""What a column's heading says about its contents.

The patterns know English, German, French, Spanish, Portuguese, Italian and Dutch. They are matched against
a heading's words, in lower case and without accents.
"""

import re
import unicodedata
from functools import lru_cache

_HUMAN = (
    "customer|cust|user|person|people|member|contact|client|profile|subscriber|lead|visitor|guest|patient"
    "|donor|student|employee|buyer|shopper|kunden?|kd|mitglieds?|benutzer|nutzer|kontakt|utilisateur|membre"
    "|adherent|abonne|cliente|usuario|socio|contacto|contato|utilizador|utente|klant(en)?|lid"
    r"|gebruikers?|relatie"
)
_PERSON = f"{_HUMAN}|account|household|external|unique|crm|record"
_KEY = "id|uid|uuid|guid|number|num|no|n|nr|key|ref|code|nummer|numero|codigo|codice|cod|identifiant"
_OF = "( (de|del|do|da|di|du|d|de l))? ?"
_ORDER = (
    "order|invoice|receipt|transaction|bestell(ung)?s?|auftrags?|rechnungs?|commande|facture|pedido|factura"
    "|fatura|encomenda|ordine|fattura|factuur"
)
_THING = f"{_ORDER}|product|item|basket|store|shop|event|session|campaign|line|payment|sku"
_PHONE = (
    "phone|telephone|tel|mobile|cell|cellphone|fax|msisdn|whatsapp|telefon|handy|mobil(telefon"
    r"|funk)?|rufnummer"
    "|portable|telefono|movil|celular|telefone|telemovel|cellulare|telefoon|mobiele?|gsm"
)
_STREET = (
    "strasse|str|anschrift|adresse?|hausnummer|rue|direccion|domicilio|calle|endereco|morada|rua|logradouro"
    "|indirizzo|straat(naam)?|huisnummer"
)
_BIRTH = (
    r"dob|birth|birthday|birthdate|born|geburts\w*|geboren|naissance|nacimiento|nascimento"
    r"|nascita|geboorte\w*"
)

# The headings by which a header is known.
_USUAL = {
    "bare id": r"^(id|uid|uuid|guid|identifier|identifiant|identificador)$",
    "person id": rf"^({_PERSON}) ?({_KEY})$|^({_KEY}){_OF}({_HUMAN})$",
    "thing id": rf"\b({_THING}) ?id$|^id{_OF}({_THING})$",
    "id": r"\b(ids?|uid|uuid|guid)$|^id\b\D*$",
    "email": r"\be ?mail(s| ?address(es)?| ?adres(se)?)?( \d)?( value)?$|^((adresse )?mail"
    r"|mailadres(se)?|courriel"
    r"|(direccion de )?correo( electronico)?|correio eletronico|posta elettronica)( \d)?$",
    "phone": rf"\b({_PHONE})( ?(number|num|no|nr|nummer|\d|\d value))?$",
    "postcode": r"\b(zip|zip ?code|post ?code|postal ?code|postal|plz|pin ?code|postleitzahl"
    r"|codice postale)( ?\d)?$"
    r"|^(cep|cp|cap)$",
    "country": r"^((billing|shipping|home|default address|address) )?country( ?code| iso)?$"
    r"|^(land|pays|pais|paese|nazione)$",
    "first_name": r"\b(first ?name|given ?name|forename|fname|vorname|prenom|voornaam|primeiro nome)$"
    r"|^(first|nombres?|nome)$",
    "last_name": r"\b(last ?name|family ?name|surname|lname|nachname|familienname|nom de famille|apellidos?"
    r"|sobrenome|apelido|cognome|achternaam)$|^(last|nom)$",
    "name": rf"^((full|middle|display|nick|maiden|billing|shipping|volledige|{_PERSON}) ?)?(name|naam)$"
    rf"|^(nom|nombre|nome)( complet| completo| e cognome| y apellidos)?$|^(nom|nome){_OF}({_HUMAN})$"
    rf"|^nombre del? ({_HUMAN})$|^(ansprechpartner|nominativo|tussenvoegsel)$",
    "address": rf"\b(address|street|addr)( ?line)?( ?\d)?$|^(liefer|rechnungs|factuur|bezorg)?({_STREET})"
    r"( \d| (und |en )?(nr|hausnummer|huisnummer)| d[ei] \w+| postale?)?$|^via$",
    "note": r"\b(notes?|comments?|remarks?|message|feedback|bio)$|^(notiz(en)?|bemerkung(en)?|kommentar"
    r"|commentaires?|remarques?|notas|comentarios?|observacoes|observaciones|opmerking(en)?)$",
    "date": r"(?<!to )\b(date|timestamp|joined|created|updated|dob|birthday|birthdate|seen| at"
    r"| on)( utc| gmt)?$"
    r"|^date\b|datum$|^(fecha|data d[aei])\b",
    "birth": rf"\b({_BIRTH})\b",
    "tags": r"\b(tags|labels|etiquetas|etiquettes|etichette|schlagworter|schlagworte)$|^tag$",
    "code": r"\b(code|sku|upc|ean|isbn|ip|ip ?address)$|nummer$|^(codigo|codice)\b",
}
# Meanings whose words are as likely to be in a cell.
_OTHERS = {
    "human id": rf"^({_HUMAN}) ?({_KEY})$|^({_KEY}){_OF}({_HUMAN})$",
    "order key": rf"^({_ORDER}) ?({_KEY}|name)?$|^({_KEY}){_OF}({_ORDER})$",
    "order total": rf"^(({_ORDER}) ?(total|amount|value|summe|wert)( amount)?|grand total"
    rf"|total{_OF}({_ORDER}))$",
    "order line": r"\b(line ?item|item|sku|product|variant|quantity|qty|price|artikel\w*|menge"
    r"|preis|produit|quantite"
    r"|prix|producto|cantidad|precio|produto|quantidade|preco|prodotto|quantita|prezzo|aantal|prijs)\b",
    "transaction": rf"^(line ?item .*|sku|quantity|qty|amount|betrag|montant|importe|importo|bedrag"
    r"|financial status"
    rf"|(payment|{_ORDER}) ?({_KEY}|date|datum|status|total))$",
    "money": r"\b(spend|spent|price|total|amount|revenue|value|cost|balance|sales|income|salary|ltv"
    r"|umsatz|preis"
    r"|betrag|summe|montant|prix|importe|precio|gasto|valor|preco|importo|prezzo|bedrag|prijs|omzet)\b",
    "currency": r"^(currency( code)?|wahrung|devise|moneda|moeda|valuta)$",
    "sensitive": rf"\b({_BIRTH}|ssn|social security|passport|iban|tax ?id|national id|cpf|dni|nif"
    r"|bsn|codice fiscale"
    r"|password|user ?name|login|ip|lat|latitude|lng|lon|longitude|twitter|instagram|linked ?in|facebook)\b",
    "consent": r"\b(consent\w*|accepts?|opt(ed)? ?in|subscribed|subscription|newsletter|permission|marketing"
    r"|(can|may|ok to) (e ?mail|contact|call|text)|einwilligung|werbung|consenso|toestemming|nieuwsbrief)\b",
    "refusal": r"\b(unsub\w*|opt(ed)? ?out|do not \w+|dn[cd]|no (marketing|e ?mail|contact)|suppress\w*"
    r"|abgemeldet|\w*sperre|desabonn\w*|desinscri\w*|afgemeld)\b",
    "status": r"\b(status|state|statut|estado|stato)\b",
    "by email": r"\b(e ?mails?|newsletter|nieuwsbrief)\b",
    "by phone": rf"\b(sms|texts?|calls?|{_PHONE})\b",
    "by ads": r"\b(ads?|advertising|retargeting)\b",
    "product": r"^(line ?item |product |item )?(sku|name|title)$|^(product|item|stock)( code| id)?$"
    r"|^(artikel\w*|produkt|produit|producto|produto|prodotto|event( name)?|page|keyword)$",
    "quantity": r"^(line ?item )?(quantity|qty|units|menge|anzahl"
    r"|quantite|cantidad|quantidade|quantita|aantal)$",
    "unit price": r"^(line ?item |unit |item )?(price|cost)$|^((einzel|stuck)?preis|prix|precio|preco|prezzo"
    r"|prijs)( unitaire| unitario)?$",
    "line total": r"^(line (item )?)?(total|amount|revenue|sales( value)?|umsatz|betrag|montant"
    r"|importe|importo|valor|bedrag)$",
    "property": r"\b(category|brand|channel|vendor|department|store|source|colou?r|size|device"
    r"|method|campaign|kategorie|marke|kanal|categorie|marque|canal|categoria|marca|merk)\b",
    "place": r"\b(location|coordinates|coords|position|geo|gps|lat ?(lng|lon|long))\b",
    "any name": r"(name|naam)\b|\b(nom|nome|nombre)\b",
    "group": r"\b(city|town|state|province|region|county|country|market|area|continent|nationality"
    r"|language|locale"
    r"|plan|tier|segment|status|stage|type|category|class|group|level|source|channel|medium"
    r"|campaign|list|brand|product"
    r"|item|store|shop|company|industry|department|team|role|job|occupation|education|gender|sex"
    r"|colou?r|size|device"
    r"|browser|os|method|month|day|weekday|ort|stadt|wohnort|bundesland|land|anrede|geschlecht"
    r"|ville|pays|civilite"
    r"|ciudad|provincia|pais|estado|cidade|citta|comune|paese|stad|(woon)?plaats|provincie)\b",
}
_PATTERNS = _USUAL | _OTHERS


@lru_cache(maxsize=1 << 16)  # every batch asks again
def says(heading: str, *meanings: str) -> bool:
    """Whether the heading has any of the meanings, or any of the usual ones when none is given."""
    words = _words(heading)
    return any(re.search(_PATTERNS[meaning], words) for meaning in meanings or _USUAL)


def is_headed_for(heading: str, kind: str) -> bool:
    return says(heading, kind) if kind in _USUAL else kind in _words(heading).split()


def _words(heading: str) -> str:
    plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", heading[:200]))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain)
    return " ".join(re.findall(r"[^\W_]+", spaced)).casefold()
