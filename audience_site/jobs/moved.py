"""A job's row names its function by path. These are the paths of the first release that have changed."""

MOVED_FUNCTIONS = {
    "audience_site.exports.splits.keep_job": "audience_site.audiences.splits.keep_job",
    "audience_site.keeping.erasing.run_job": "audience_site.privacy.erasing.run_job",
    "audience_site.lists.changes.freeze_job": "audience_site.audiences.lists.changes.freeze_job",
    "audience_site.shards.changes.run_job": "audience_site.datasets.shards.changes.run_job",
}
