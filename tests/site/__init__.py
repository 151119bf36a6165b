import tests.django_setup  # noqa: F401
