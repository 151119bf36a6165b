from typing import Any

from django.core.management import CommandError, CommandParser

import meeseeks_core as mc
from audience_site.audiences import resolve
from audience_site.connections import names, planning, syncs
from audience_site.connections.models import Destination, Sync, SyncRun
from audience_site.datasets.models import Dataset
from audience_site.jobs import schedules
from audience_site.jobs.models import Status
from audience_site.platform import commands

ACTIONS = ["list", "add", "run", "schedule", "pause", "resume", "delete"]


class Command(commands.Command):
    help = "List, add, run, schedule, pause, resume or delete the syncs that keep audiences in destinations."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", nargs="?", default="list", choices=ACTIONS)
        parser.add_argument("name", nargs="?", metavar="NAME")
        adding = parser.add_argument_group("add")
        adding.add_argument("--audience")
        adding.add_argument("--to", metavar="DESTINATION")
        adding.add_argument("--dataset")
        adding.add_argument("--target", default="", help="the list, audience or tag at the destination")
        adding.add_argument("--field", action="append", default=[], help="for a webhook or files; repeat it")
        adding.add_argument("--group", default="", help="of a split audience")
        adding.add_argument("--exclusion", action="store_true", help="for ads: opt-outs and holdouts stay in")
        timing = parser.add_argument_group("add, schedule")
        timing.add_argument("--every", default="", metavar="CRON", help="in the dataset's time zone")
        timing.add_argument("--after", default="", metavar="SOURCE")
        running = parser.add_argument_group("run")
        running.add_argument(
            "--force", action="store_true", help="even on stale data, or to remove over half"
        )
        running.add_argument("--again", action="store_true", help="send everyone once more")
        deleting = parser.add_argument_group("delete")
        deleting.add_argument(
            "--leave", action="store_true", help="do not remove its people from the destination"
        )

    def handle(self, *, action: str, name: str | None, **options: Any) -> None:
        if action == "list":
            for each in Sync.objects.all():
                outcome = each.last_run.outcome if each.last_run else "not run"
                self.stdout.write(
                    f"{each}\t{each.audience}\t{each.destination}\t{syncs.timing(each)}\t{outcome}"
                )
        elif name is None:
            raise mc.BadInput(f"Use it like this: meeseeks sync {action} NAME")
        elif action == "add":
            self.add(name, options)
        else:
            self.change(action, names.find(Sync, name), options)

    def add(self, name: str, options: dict[str, Any]) -> None:
        if options["audience"] is None or options["to"] is None:
            raise mc.BadInput("Use it like this: meeseeks sync add NAME --audience AUDIENCE --to DESTINATION")
        sync = syncs.draft(
            None,
            name,
            resolve.find(Dataset.objects.chosen(options["dataset"]), options["audience"]),
            names.find(Destination, options["to"]),
            target=options["target"],
            fields=options["field"],
            group=options["group"],
            is_exclusion=options["exclusion"],
        )
        syncs.create(None, sync, every=options["every"], after=options["after"])
        first = planning.first_run(sync)
        figures = f'Saved "{sync}". Its first run would send {first.added:,} of {first.size:,}.'
        self.stdout.write("\n".join([figures, *first.remarks]))

    def change(self, action: str, sync: Sync, options: dict[str, Any]) -> None:
        if action == "run":
            self.run(sync, force=options["force"], again=options["again"])
        elif action == "schedule":
            syncs.reschedule(None, sync, every=options["every"], after=options["after"])
        elif action != "delete":
            syncs.pause(None, sync, action == "pause")
        elif options["leave"]:
            syncs.abandon(None, sync)
        else:
            syncs.end(None, sync)
            self.run(sync)

    def run(self, sync: Sync, **how: bool) -> None:
        job = schedules.run_here(sync.schedule_key, **how)
        if (last := sync.last_run) and last.started >= job.created:
            self.stdout.write("\n".join([last.summary, *last.remarks]))
        if last and last.outcome == SyncRun.Outcome.PAUSED:
            raise CommandError(f"{job.error} To go ahead, add --force.")
        if job.status != Status.DONE:
            raise CommandError(job.error or "It was cancelled.")
