from typing import Any

from django.core.management import CommandError, CommandParser

import meeseeks_core as mc
from audience_site.audiences import resolve
from audience_site.audiences.models import Audience
from audience_site.campaigns.lookalikes import training
from audience_site.campaigns.lookalikes.models import Lookalike
from audience_site.datasets.models import Dataset
from audience_site.jobs import schedules
from audience_site.jobs.models import Status
from audience_site.platform import commands


class Command(commands.Command):
    help = "Learn who is like an audience's people, and save the closest as an audience."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["learn", "show", "save", "delete"])
        parser.add_argument("audience", metavar="AUDIENCE")
        parser.add_argument("--dataset")
        learning = parser.add_argument_group("learn (what is not given stays as it was)")
        learning.add_argument(
            "--ignore", nargs="*", action="extend", metavar="FIELD", help="not to learn from"
        )
        learning.add_argument("--every", metavar="CRON", help='when to learn again, or "" for never')
        saving = parser.add_argument_group("save")
        saving.add_argument("--percent", type=int, default=training.USUAL, help="of everyone else")
        saving.add_argument("--name", default="")

    def handle(self, *, action: str, audience: str, **options: Any) -> None:
        seed = resolve.find(Dataset.objects.chosen(options["dataset"]), audience)
        if action == "learn":
            job = schedules.run_here(training.keep(None, seed, options["ignore"], options["every"]).key)
            if job.status != Status.DONE:
                raise CommandError(job.error or "It was cancelled.")
        if action == "save":
            made = training.make_audience(None, training.trained(seed), options["percent"], options["name"])
            self.stdout.write(f'Saved "{made}", of {made.versions.get().size:,} people.')
        elif action != "delete":
            self.show(seed)
        elif lookalike := Lookalike.objects.filter(audience=seed).first():
            training.delete(None, lookalike)
        else:
            raise mc.BadInput(f'"{seed}" has no lookalike.')

    def show(self, seed: Audience) -> None:
        lookalike = training.trained(seed)
        report = lookalike.report
        assert report
        score = seed.dataset.open().spec.field(lookalike.field_id).name
        lines = [
            f'The score is in the field "{score}". On people it did not learn from:',
            f"AUC {report.auc:.2f}, and the top 10% hold {report.gains[10]:.0%} of the audience.",
            *(
                f"{each.share:>4.0%}  {each.field}: {each.sign}"
                for each in report.drivers
                if report.beats_chance
            ),
            *(f"Warning: {each}" for each in lookalike.warnings),
        ]
        self.stdout.write("\n".join(lines))
