from django.urls import include, path

from audience_site.exports.views import exports, suppression

app_name = "exports"
in_dataset = [
    path("exports/", exports.index, name="index"),
    path("exports/new/", exports.new, name="new"),
    path("exports/from-builder/", exports.from_builder, name="from_builder"),
    path("exports/preview/", exports.preview, name="preview"),
    path("exports/create/", exports.create, name="create"),
    path("exports/sample/", exports.sample, name="sample"),
    path("exports/<int:pk>/", exports.detail, name="detail"),
    path("exports/<int:pk>/status/", exports.status, name="status"),
    path("exports/<int:pk>/files/<int:number>/", exports.download, name="download"),
    path("exports/<int:pk>/files/<int:number>/current/", exports.download_current, name="download_current"),
    path("audiences/<int:pk>/exports/", exports.of_audience, name="audience"),
    path("never-export/", suppression.index, name="suppression"),
    path("never-export/<int:pk>/lift/", suppression.lift, name="lift"),
    path("never-export/exclusion/", suppression.exclusion, name="exclusion"),
]
urlpatterns = [path("d/<dataset:dataset>/", include(in_dataset))]
