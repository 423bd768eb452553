"""A small Django site, as `shop:application`. Run as `shop.py PORT`, an asyncio server instead."""

import asyncio
import json
import sys

ITEMS = [{"name": f"item {number}", "price": number * 1.5} for number in range(100)]
PAGE = "{% for item in items %}<li>{{ item.name|title }} {{ item.price|floatformat:2 }}{% endfor %}"


async def answer(reader, writer):
    await reader.readuntil(b"\r\n\r\n")
    items = sorted(ITEMS * 10, key=lambda item: item["name"])
    writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(items, indent=1).encode())
    await writer.drain()
    writer.close()


async def serve(port):
    await (await asyncio.start_server(answer, "127.0.0.1", port)).serve_forever()


def catalogue(_):
    with connection.cursor() as cursor:
        cursor.execute("select count(*) from sqlite_master")
    return HttpResponse(engines["django"].from_string(PAGE).render({"items": ITEMS}))


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
else:
    from django.conf import settings
    from django.core.wsgi import get_wsgi_application
    from django.db import connection
    from django.http import HttpResponse
    from django.template import engines
    from django.urls import path

    settings.configure(
        ROOT_URLCONF=__name__, ALLOWED_HOSTS=["127.0.0.1"], SECRET_KEY="none",
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
        MIDDLEWARE=["django.middleware.security.SecurityMiddleware",
                    "django.middleware.common.CommonMiddleware",
                    "django.middleware.csrf.CsrfViewMiddleware"])
    urlpatterns = [path("", catalogue)]
    application = get_wsgi_application()
