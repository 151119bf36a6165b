"""The largest inputs that the site takes. `docs/limits.md` lists them for users."""

from meeseeks_core.limits import enforce as enforce

REQUEST_BYTES = 50_000_000
FORM_FIELDS = 200_000
UPLOAD_BYTES = 20_000_000_000
REQUESTS_A_MINUTE = 20_000
FAILED_SIGN_INS = 10
FAILED_SIGN_INS_FROM_AN_ADDRESS = 100
SIGN_IN_PAUSE_MINUTES = 15
CLAUSES_WITH_FIGURES = 250
EDITS_AT_ONCE = 200
DESCRIPTION_CHARACTERS = 2_000
