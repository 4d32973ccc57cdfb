"""What the demo's made-up documents say, and the right data for each."""

import datetime as dt
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Line = tuple[str, ...]
"""What is printed on the left and on the right. A row of a table has a third cell between them."""


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties} | closed


def _schema(title: str, properties: dict[str, Any]) -> dict[str, Any]:
    return {"title": title} | _object(properties)


SCHEMAS = {
    "Invoice": _schema(
        "Invoice",
        {
            "vendor": {"type": "string", "description": "The company that sent the invoice"},
            "invoice_number": {"type": "string"},
            "date": {"type": "string", "format": "date", "description": "The invoice date"},
            "total": {"type": "number"},
        },
    ),
    "Receipt": _schema(
        "Receipt",
        {
            "shop": {"type": "string", "description": "The name of the shop"},
            "total": {"type": "number"},
            "payment": {"enum": ["cash", "card"]},
            "coupon_code": {"type": ["string", "null"]},
        },
    ),
    "Order": _schema(
        "Order",
        {
            "shop": {"type": "string", "description": "The name of the shop"},
            "items": {
                "type": "array",
                "description": "One entry for each product in the table",
                "items": _object(
                    {
                        "product": {"type": "string"},
                        "quantity": {"type": "integer"},
                        "price": {"type": "number"},
                    }
                ),
            },
        },
    ),
}

_VENDORS = (
    "Tallowbrook Paper", "Norvexa Freight", "Bluefen Electrical", "Ostrava Lane Tools", "Kestrelgate Print",
    "Marrowfield Timber", "Zephrane Cleaning", "Copperwick Glass", "Halcyonix Software", "Dunmarsh Plumbing",
    "Verdalis Gardens", "Ironquay Metals", "Lumenfold Signs", "Pinewhistle Couriers",
)  # fmt: skip
_SHOPS = (
    "Larkham Bakery", "Saltmoth Grocer", "Fernwhistle Cafe", "Amberkiln Deli", "Thistlecart Market",
    "Mossgate Pharmacy", "Larkspindle Books", "Bramblepot Kitchen", "Cinderlane Hardware", "Plumwharf Store",
    "Owlbridge Coffee", "Tidewicker Foods",
)  # fmt: skip
_GOODS = ("Bread", "Coffee", "Milk", "Soap", "Apples", "Tea", "Rice", "Pencils", "Juice", "Batteries", "Soup")
_STREETS = ("Mill Road", "Harbour Way", "Station Lane", "Orchard Street", "Canal Row")
_DATES = ("%Y-%m-%d", "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%B %d, %Y", "%d/%m/%Y")


@dataclass(frozen=True)
class Content:
    id: str
    doc_class: str
    sender: str
    lines: list[Line]
    truth: dict


def invoice_or_receipt(position: int, seed: int) -> Content:
    """Invoices and receipts alternate."""
    draw = random.Random(f"{seed} content {position}")
    doc_class, senders, write = (("Invoice", _VENDORS, _invoice), ("Receipt", _SHOPS, _receipt))[position % 2]
    sender = _sender(senders, draw)
    # A sender keeps to one layout and one way of spelling things.
    lines, truth = write(sender, draw, random.Random(f"{seed} habits {sender}"))
    return Content(f"{doc_class.lower()}-{position // 2 + 1:03}", doc_class, sender, lines, truth)


def order(position: int, seed: int) -> Content:
    draw = random.Random(f"{seed} order {position}")
    shop = _sender(_SHOPS, draw)
    habits = random.Random(f"{seed} order habits {shop}")
    pattern = habits.choice(("{:.2f}", "${:.2f}", "£{:.2f}"))
    items = [
        {"product": product, "quantity": draw.randint(1, 24), "price": draw.randrange(150, 1900) / 100}
        for product in draw.sample(_GOODS, draw.choice((2, 2, 3, 3, 4)))
    ]
    lines: list[Line] = [(shop, ""), ("Product", habits.choice(("Quantity", "Qty")), "Price")]
    lines += [(item["product"], str(item["quantity"]), pattern.format(item["price"])) for item in items]
    return Content(f"order-{position + 1:03}", "Order", shop, lines, {"shop": shop, "items": items})


def _sender(senders: tuple[str, ...], draw: random.Random) -> str:
    """A few senders account for most documents, as in a real inbox."""
    return draw.choices(senders, [1 / (rank + 3) for rank in range(len(senders))])[0]


def _money(habits: random.Random) -> Callable[[int], str]:
    pattern = habits.choice(("{:.2f}", "${:,.2f}", "{:,.2f}", "£{:.2f}", "{:.2f} USD", "{:,.2f} EUR"))
    marks = str.maketrans(",.", ".,") if pattern.endswith("EUR") else {}
    return lambda cents: pattern.format(cents / 100).translate(marks)


def _invoice(vendor: str, draw: random.Random, habits: random.Random) -> tuple[list[Line], dict[str, Any]]:
    money, spelling = _money(habits), habits.choice(_DATES)
    number = habits.choice(("INV-{}", "{}", "A{}", "2026-{}")).format(draw.randrange(1000, 9999))
    date = dt.date(2026, 1, 1) + dt.timedelta(draw.randrange(330))
    net, rate = draw.randrange(2_000, 150_000), habits.choice((5, 10, 20))
    tax = round(net * rate / 100)
    head = [(vendor, "")]
    if habits.random() < 0.5:
        head.append((f"{habits.randrange(2, 90)} {habits.choice(_STREETS)}", ""))
    facts = [
        (habits.choice(("Invoice number:", "Invoice No.", "Invoice")), number),
        (habits.choice(("Date:", "Invoice date:", "Issued")), date.strftime(spelling)),
    ]
    habits.shuffle(facts)
    if habits.random() < 0.4:
        facts.append(("Pay by", (date + dt.timedelta(30)).strftime(spelling)))
    amounts = [("Subtotal", money(net)), (f"Tax {rate}%", money(tax))] if habits.random() < 0.75 else []
    amounts.append((habits.choice(("Total", "Total due", "TOTAL", "Amount due")), money(net + tax)))
    if draw.random() < 0.15:
        amounts.append(("Late fee if unpaid", money(draw.choice((1500, 2500, 4000)))))
    truth = {"vendor": vendor, "invoice_number": number, "date": date.isoformat(), "total": (net + tax) / 100}
    return head + facts + amounts, truth


def _receipt(shop: str, draw: random.Random, habits: random.Random) -> tuple[list[Line], dict[str, Any]]:
    money = _money(habits)
    lines = [(shop.upper() if habits.random() < 0.4 else shop, "")]
    if habits.random() < 0.25:
        lines.append((f"Till {draw.randrange(1, 6)}", f"{draw.randrange(8, 20)}:{draw.randrange(60):02}"))
    total_label, paid_label = (
        habits.choice(("Total", "TOTAL", "To pay")),
        habits.choice(("Payment:", "Paid by")),
    )
    prices = {name: draw.randrange(150, 1900) for name in draw.sample(_GOODS, draw.randint(1, 3))}
    lines += [(name, money(price)) for name, price in prices.items()]
    total, coupon = sum(prices.values()), None
    if draw.random() < 0.7:
        coupon = draw.choice(("SAVE", "WELCOME", "SPRING", "CLUB")) + str(draw.randrange(10, 99))
        lines.append(("Coupon code:", coupon))
    lines.append((total_label, money(total)))
    payment = draw.choice(("cash", "card"))
    lines.append((paid_label, payment))
    if payment == "cash":
        given = -(-total // 1000) * 1000
        lines += [("Tendered", money(given)), ("Change", money(given - total))]
    return lines, {"shop": shop, "total": total / 100, "payment": payment, "coupon_code": coupon}
