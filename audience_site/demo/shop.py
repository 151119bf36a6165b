"""The demo's shop: what it sells, and the kinds of customer it has. Weights need not add up to anything."""

from typing import NamedTuple


class Aisle(NamedTuple):
    searches: str  # commonest first
    prices: dict[str, float]


class Persona(NamedTuple):
    size: float
    genders: tuple[float, ...]
    ages: tuple[float, ...]
    plans: tuple[float, ...]
    channels: tuple[float, ...]
    devices: tuple[float, ...]
    interests: tuple[str, ...]
    searches_a_month: float
    orders_a_year: float


GENDERS = ("female", "male", "non-binary")
AGES = ("18-24", "25-34", "35-44", "45-54", "55-64", "65+")
AGE_EDGES = (18, 25, 35, 45, 55, 65, 85)
PLANS = ("free", "silver", "gold", "platinum")
CHANNELS = ("Search", "Instagram", "TikTok", "Referral", "Newsletter", "Coupon site", "In store")
DEVICES = ("iPhone", "Android", "Desktop", "Tablet")
TILLS = ("web", "app", "store")

# By device: the shares of orders placed at each till.
TILL_SHARES = ((30, 60, 10), (40, 48, 12), (80, 4, 16), (55, 25, 20))

# By plan, and by channel.
APPETITE = (0.6, 1.0, 1.7, 2.8)
CHANCE_OF_LAPSING = (0.22, 0.27, 0.34, 0.10, 0.14, 0.66, 0.18)

AISLES = {
    "Gadgets": Aisle(
        "iPhone 6S, iPhone 6S Plus, wireless earbuds, Galaxy S6, smart watch, power bank, USB-C cable",
        {"Phone case": 19.99, "Wireless earbuds": 79, "Power bank": 34.5, "Smart watch": 249},
    ),
    "Gaming": Aisle(
        "gaming headset, PlayStation 4, mechanical keyboard, Xbox controller, graphics card, gaming chair",
        {"Gaming headset": 59.99, "Controller": 49.99, "Mechanical keyboard": 89},
    ),
    "Music": Aisle(
        "vinyl records, bluetooth speaker, turntable, festival tickets, guitar strings",
        {"Vinyl record": 24.99, "Bluetooth speaker": 69, "Turntable": 179},
    ),
    "Fashion": Aisle(
        "white trainers, denim jacket, summer dress, leather boots, cashmere jumper, tote bag",
        {"Trainers": 85, "Denim jacket": 69.5, "Cashmere jumper": 140},
    ),
    "Beauty": Aisle(
        "vitamin C serum, sunscreen, perfume, hair dryer, lip balm",
        {"Face serum": 28, "Perfume": 74, "Hair dryer": 119},
    ),
    "Fitness": Aisle(
        "running shoes, protein powder, dumbbells, fitness tracker, resistance bands",
        {"Protein powder": 32.99, "Running shoes": 110, "Dumbbell set": 64},
    ),
    "Yoga": Aisle("yoga mat, leggings, meditation cushion, foam roller", {"Yoga mat": 39, "Leggings": 48}),
    "Football": Aisle(
        "football boots, replica shirt, shin pads", {"Replica shirt": 65, "Football boots": 95}
    ),
    "Travel": Aisle(
        "carry-on suitcase, travel adapter, packing cubes, noise-cancelling headphones, city guide",
        {"Packing cubes": 22, "Suitcase": 189, "Headphones": 279},
    ),
    "Photography": Aisle(
        "mirrorless camera, tripod, 50mm lens, camera bag, drone",
        {"Memory card": 27.99, "Tripod": 99, "Camera lens": 449},
    ),
    "Parenting": Aisle(
        "pushchair, car seat, baby monitor, building blocks, school backpack, lunch box",
        {"Building blocks": 29.99, "Baby monitor": 89, "Car seat": 199},
    ),
    "Cooking": Aisle(
        "air fryer, cast iron pan, espresso machine, chef's knife, stand mixer",
        {"Cast iron pan": 44, "Air fryer": 99, "Espresso machine": 329},
    ),
    "Home": Aisle(
        "robot vacuum, linen bedding, floor lamp, cordless drill, storage boxes",
        {"Storage boxes": 18.5, "Linen bedding": 120, "Robot vacuum": 299},
    ),
    "Pets": Aisle("dog bed, cat tree, dog food, pet camera", {"Dog food": 36.99, "Dog bed": 58}),
    "Hiking": Aisle(
        "hiking boots, rain jacket, two-person tent, head torch, sleeping bag",
        {"Head torch": 29, "Hiking boots": 145, "Tent": 239},
    ),
    "Cycling": Aisle(
        "bike lights, gravel bike, bike helmet, bike lock", {"Bike lights": 26, "Bike helmet": 72}
    ),
    "Skiing": Aisle(
        "ski goggles, ski jacket, base layers, snowboard", {"Ski goggles": 88, "Ski jacket": 260}
    ),
    "Surfing": Aisle("wetsuit, surfboard, board wax, rash vest", {"Rash vest": 35, "Wetsuit": 210}),
    "Golf": Aisle(
        "golf balls, golf driver, rangefinder, golf shoes",
        {"Golf balls": 42, "Rangefinder": 229, "Golf driver": 499},
    ),
    "Wine": Aisle(
        "pinot noir, wine fridge, champagne, decanter",
        {"Case of wine": 156, "Decanter": 68, "Wine fridge": 420},
    ),
    "Gardening": Aisle(
        "tulip bulbs, secateurs, raised bed, bird feeder, lawn mower",
        {"Tulip bulbs": 12.5, "Secateurs": 24, "Lawn mower": 269},
    ),
    "Books": Aisle("crime novels, e-reader, cookbooks, biographies", {"Paperback": 9.99, "E-reader": 119}),
}

PERSONAS = (
    Persona(
        size=15,
        genders=(22, 75, 3),
        ages=(62, 28, 7, 2, 1, 0),
        plans=(78, 17, 4, 1),
        channels=(20, 12, 38, 12, 2, 13, 3),
        devices=(44, 38, 16, 2),
        interests=("Gadgets", "Gaming", "Music", "Football"),
        searches_a_month=4.2,
        orders_a_year=1.8,
    ),
    Persona(
        size=14,
        genders=(80, 17, 3),
        ages=(42, 42, 12, 3, 1, 0),
        plans=(62, 26, 10, 2),
        channels=(12, 44, 22, 8, 4, 7, 3),
        devices=(66, 24, 6, 4),
        interests=("Fashion", "Beauty", "Yoga", "Music"),
        searches_a_month=3.4,
        orders_a_year=2.8,
    ),
    Persona(
        size=18,
        genders=(46, 52, 2),
        ages=(8, 50, 30, 9, 2, 1),
        plans=(36, 34, 24, 6),
        channels=(36, 18, 4, 20, 10, 8, 4),
        devices=(48, 22, 26, 4),
        interests=("Travel", "Fitness", "Gadgets", "Cooking", "Photography"),
        searches_a_month=2.4,
        orders_a_year=2.8,
    ),
    Persona(
        size=21,
        genders=(61, 38, 1),
        ages=(2, 25, 48, 21, 3, 1),
        plans=(44, 36, 17, 3),
        channels=(32, 12, 2, 12, 12, 22, 8),
        devices=(36, 36, 16, 12),
        interests=("Parenting", "Home", "Cooking", "Pets"),
        searches_a_month=1.9,
        orders_a_year=3.2,
    ),
    Persona(
        size=12,
        genders=(41, 57, 2),
        ages=(8, 28, 29, 22, 10, 3),
        plans=(46, 31, 19, 4),
        channels=(38, 14, 2, 20, 12, 5, 9),
        devices=(30, 42, 24, 4),
        interests=("Hiking", "Cycling", "Skiing", "Photography"),
        searches_a_month=1.8,
        orders_a_year=2.2,
    ),
    Persona(
        size=6,
        genders=(36, 63, 1),
        ages=(0, 4, 17, 37, 30, 12),
        plans=(8, 17, 42, 33),
        channels=(20, 3, 0, 38, 20, 2, 17),
        devices=(46, 8, 28, 18),
        interests=("Golf", "Wine", "Travel"),
        searches_a_month=1.5,
        orders_a_year=3.4,
    ),
    Persona(
        size=14,
        genders=(58, 41, 1),
        ages=(0, 1, 4, 17, 38, 40),
        plans=(58, 29, 11, 2),
        channels=(28, 2, 0, 8, 26, 8, 28),
        devices=(14, 18, 38, 30),
        interests=("Gardening", "Books", "Cooking", "Pets"),
        searches_a_month=0.9,
        orders_a_year=1.9,
    ),
)
