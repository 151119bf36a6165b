from django.urls import include, path, register_converter

from audience_site.datasets.addresses import DatasetConverter

register_converter(DatasetConverter, "dataset")

urlpatterns = [
    path("", include("audience_site.audiences.urls")),
    path("", include("audience_site.insights.urls")),
    path("", include("audience_site.api.urls")),
    path("", include("audience_site.accounts.urls")),
    path("", include("audience_site.privacy.backups.urls")),
    path("", include("audience_site.campaigns.urls")),
    path("", include("audience_site.campaigns.lookalikes.urls")),
    path("", include("audience_site.connections.urls")),
    path("", include("audience_site.connections.sources.urls")),
    path("", include("audience_site.datasets.urls")),
    path("", include("audience_site.demo.urls")),
    path("", include("audience_site.exports.urls")),
    path("", include("audience_site.imports.feed.urls")),
    path("", include("audience_site.imports.urls")),
    path("", include("audience_site.jobs.urls")),
    path("", include("audience_site.privacy.urls")),
    path("", include("audience_site.audiences.lists.urls")),
    path("", include("audience_site.server.urls")),
    path("", include("audience_site.datasets.shards.urls")),
]

handler400 = "audience_site.platform.errors.bad_request"
handler403 = "audience_site.platform.errors.forbidden"
handler404 = "audience_site.platform.errors.not_found"
handler500 = "audience_site.platform.errors.server_error"
