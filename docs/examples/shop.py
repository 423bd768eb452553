"""A shop with one of each trouble, to try the manual on: python3 shop.py [ORDERS]"""

import itertools
import json
import sys
import threading
import time
from decimal import Decimal

stock_lock = threading.Lock()
receipts: list[str] = []


def total_price(prices: list[str]) -> Decimal:
    """Slow: it parses each price anew."""
    total = Decimal(0)
    for price in prices:
        total += round(Decimal(price) * Decimal("1.19"), 2)
    return total


def keep_receipt(prices: list[str]) -> None:
    """Growing: nothing is ever dropped."""
    receipts.append(json.dumps(prices))


def rebuild_index() -> None:
    """Spiky: it is rare, and holds up every order."""
    for _ in range(40):
        sorted(range(20000), key=str)


def restock() -> None:
    """Stuck: it keeps the lock while it waits for a supplier."""
    while True:
        time.sleep(0.4)
        with stock_lock:
            time.sleep(0.2)


def take_order(prices: list[str]) -> None:
    with stock_lock:
        total_price(prices)
    keep_receipt(prices)


def main() -> None:
    threading.Thread(target=restock, name="restocker", daemon=True).start()
    prices = [f"{cents / 100}" for cents in range(500)]
    for order in range(int(sys.argv[1])) if sys.argv[1:] else itertools.count():
        take_order(prices)
        if order % 2000 == 1999:
            rebuild_index()
        time.sleep(0.001)


main()
