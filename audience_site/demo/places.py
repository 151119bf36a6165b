"""Where the demo's people live, and what they are called.

In a pattern, `#` is any digit and `?` a letter. Every phone pattern lies in a range that the country's
regulator reserves for fiction, so no number reaches anybody.
"""

from typing import NamedTuple


class City(NamedTuple):
    name: str
    country: str
    centre: tuple[float, float]
    size: float
    postcodes: str
    phones: tuple[str, ...]


class Country(NamedTuple):
    language: str
    consent: float  # the share who accept marketing
    pastime: str  # an interest that is commoner here


class Names(NamedTuple):
    female: str
    male: str
    family: str


def _north_american(*area_codes: int) -> tuple[str, ...]:
    return tuple(f"+1{code}55501##" for code in area_codes)


CITIES = (
    City("New York", "US", (40.71, -74.01), 11, "100##", _north_american(212, 332, 347, 646, 718, 917, 929)),
    City("Los Angeles", "US", (34.05, -118.24), 8, "900##", _north_american(213, 310, 323, 424, 747, 818)),
    City("Chicago", "US", (41.88, -87.63), 6, "606##", _north_american(312, 773, 872)),
    City("Houston", "US", (29.76, -95.37), 4.5, "770##", _north_american(281, 346, 713, 832)),
    City("Boston", "US", (42.36, -71.06), 3.5, "021##", _north_american(617, 857)),
    City("Seattle", "US", (47.61, -122.33), 3.5, "981##", _north_american(206, 425)),
    City("Denver", "US", (39.74, -104.99), 2.5, "802##", _north_american(303, 720)),
    City("Miami", "US", (25.76, -80.19), 2.5, "331##", _north_american(305, 786)),
    City("London", "GB", (51.51, -0.13), 10, "N# #??", ("+442079460###", "+447700900###")),
    City("Manchester", "GB", (53.48, -2.24), 4, "M# #??", ("+441614960###",)),
    City("Bristol", "GB", (51.45, -2.59), 2.5, "BS# #??", ("+441174960###",)),
    City("Edinburgh", "GB", (55.95, -3.19), 2, "EH# #??", ("+441314960###",)),
    City("Berlin", "DE", (52.52, 13.4), 5.5, "101##", ("+493023125###",)),
    City("München", "DE", (48.14, 11.58), 3.5, "803##", ("+498999998###",)),
    City("Hamburg", "DE", (53.55, 9.99), 3, "200##", ("+494066969###",)),
    City("Toronto", "CA", (43.65, -79.38), 4.5, "M5? #?#", _north_american(416, 437, 647)),
    City("Vancouver", "CA", (49.28, -123.12), 2.5, "V6? #?#", _north_american(236, 604, 778)),
    City("Calgary", "CA", (51.05, -114.07), 1.5, "T2? #?#", _north_american(403, 587)),
    City("Paris", "FR", (48.86, 2.35), 6, "7501#", ("+33199000###", "+33639980###")),
    City("Lyon", "FR", (45.76, 4.84), 2, "6900#", ("+33465710###",)),
    City("Sydney", "AU", (-33.87, 151.21), 4, "20##", ("+61255500###",)),
    City("Melbourne", "AU", (-37.81, 144.96), 3, "30##", ("+61370100###",)),
    City("Stockholm", "SE", (59.33, 18.07), 2.5, "111 ##", ("+468465004##",)),
    City("Göteborg", "SE", (57.71, 11.97), 1, "411 ##", ("+463139006##",)),
)

COUNTRIES = {
    "US": Country("English", 0.84, "Fitness"),
    "GB": Country("English", 0.76, "Football"),
    "DE": Country("German", 0.55, "Cycling"),
    "CA": Country("English", 0.78, "Skiing"),
    "FR": Country("French", 0.66, "Wine"),
    "AU": Country("English", 0.80, "Surfing"),
    "SE": Country("Swedish", 0.69, "Skiing"),
}

NAMES = {
    "English": Names(
        "Olivia Emma Sarah Ava Priya Grace Maria Chloe Hannah Aisha Emily Mei Laura Zoe Rachel Nicole Ruth "
        "Sofia Megan Karen Imani Lucy Linda Naomi Isla Carmen Helen Jasmine Erin Susan",
        "James Liam Daniel Noah Michael Arjun David Ethan Carlos Jack Omar Thomas Wei Ryan Samuel Ben Paul "
        "Marcus Owen Kevin Luis Henry Andre Peter Callum Robert Isaac Tyler George Alan",
        "Smith Johnson Williams Brown Jones Garcia Patel Miller Davis Wilson Nguyen Taylor Chen Anderson "
        "Martinez Thompson Khan White Lee Clark Walker O'Brien Kim Hughes Singh Murphy Lopez Campbell "
        "Okafor Stewart Rivera Cooper Bailey Reid Cohen Ward Foster Tanaka Bennett Kowalski",
    ),
    "German": Names(
        "Anna Lena Julia Sabine Mia Katrin Leonie Petra Elif Johanna Monika Clara",
        "Lukas Jonas Stefan Felix Jürgen Maximilian Emre Tobias Florian Uwe Moritz Jan",
        "Müller Schmidt Schneider Fischer Weber Meyer Wagner Becker Yilmaz Hoffmann Schäfer Koch Richter",
    ),
    "French": Names(
        "Camille Léa Manon Nathalie Chloé Inès Sophie Élise Isabelle Juliette Amina Margaux",
        "Lucas Hugo Nicolas Théo Julien Antoine Karim Pierre Mathis François Rémi Louis",
        "Martin Bernard Dubois Durand Lefèvre Moreau Laurent Petit Benali Roux Fournier Girard Diallo",
    ),
    "Swedish": Names(
        "Elsa Maja Karin Astrid Ebba Linnéa Ingrid Sara Åsa Freja",
        "Erik Oskar Lars Axel Johan Björn Nils Anders Elias Gustav",
        "Andersson Johansson Karlsson Nilsson Lindström Berg Sjöberg Holm Lundqvist Ek",
    ),
}

EMAIL_DOMAINS = ("example.com", "example.org", "example.net", "mail.example.com")
