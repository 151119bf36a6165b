from django.urls import include, path

from audience_site.audiences.views import builder, computed, gallery, pages, shelf

app_name = "audiences"

patterns = [
    path("", shelf.index, name="list"),
    path("change/", shelf.change_many, name="change_many"),
    path("new/", builder.new, name="new"),
    path("new/count/", builder.count, name="count"),
    path("new/save/", builder.save, name="save"),
    path("gallery/", gallery.gallery, name="gallery"),
    path("computed/", computed.index, name="computed"),
    path("computed/new/", computed.edit, name="new_computed"),
    path("computed/preview/", computed.preview, name="preview_computed"),
    path("computed/<str:key>/", computed.edit, name="edit_computed"),
    path("computed/<str:key>/delete/", computed.delete, name="delete_computed"),
    path("search/", builder.search, name="search"),
    path("span/", builder.span, name="span"),
    path("<int:pk>/", pages.detail, name="detail"),
    path("<int:pk>/edit/", builder.edit, name="edit"),
    path("<int:pk>/edit/count/", builder.count, name="count"),
    path("<int:pk>/edit/save/", builder.save, name="save"),
    path("<int:pk>/insights/", pages.insights, name="insights"),
    path("<int:pk>/versions/", pages.versions, name="versions"),
    path("<int:pk>/versions/<int:number>/restore/", pages.restore, name="restore"),
    path("<int:pk>/duplicate/", pages.duplicate, name="duplicate"),
    path("<int:pk>/favour/", shelf.favour, name="favour"),
    path("<int:pk>/organise/", shelf.organise, name="organise"),
    path("<int:pk>/archive/", pages.archive, name="archive"),
    path("<int:pk>/delete/", pages.delete, name="delete"),
]
urlpatterns = [path("d/<dataset:dataset>/audiences/", include(patterns))]
