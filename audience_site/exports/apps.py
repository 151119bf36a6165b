from importlib import import_module

from django.apps import AppConfig


class ExportsConfig(AppConfig):
    name = "audience_site.exports"

    def ready(self) -> None:
        import_module("audience_site.audiences.gate")  # rules and splits count as uses of lists and audiences
