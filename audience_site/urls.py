from django.urls import include, path, register_converter

from audience_site.datasets.addresses import DatasetConverter

register_converter(DatasetConverter, "dataset")

urlpatterns = [
    path("", include("audience_site.audiences.urls")),
    path("", include("audience_site.insights.urls")),
    path("", include("audience_site.api.urls")),
    path("", include("audience_site.accounts.urls")),
    path("", include("audience_site.backups.urls")),
    path("", include("audience_site.datasets.urls")),
    path("", include("audience_site.demo.urls")),
    path("", include("audience_site.exports.urls")),
    path("", include("audience_site.feed.urls")),
    path("", include("audience_site.imports.urls")),
    path("", include("audience_site.jobs.urls")),
    path("", include("audience_site.keeping.urls")),
    path("", include("audience_site.lists.urls")),
    path("", include("audience_site.server.urls")),
    path("", include("audience_site.shards.urls")),
]

handler400 = "audience_site.errors.bad_request"
handler403 = "audience_site.errors.forbidden"
handler404 = "audience_site.errors.not_found"
handler500 = "audience_site.errors.server_error"
