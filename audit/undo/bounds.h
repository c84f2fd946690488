/* The limits of `keep` and of undo. */
#pragma once

/* A run's originals, unless its policy has `limit originals`. What does not fit is not saved. */
#define ORIGINALS_BYTES_DEFAULT (1ULL << 30)

/* Files past the cap that a run names on standard error; the log has them all. */
#define PAST_CAP_NAMED_MAX 3

/* After a crash, how long past the run's last record a write still counts as the run's. */
#define CRASH_SLACK_NS 2000000000ULL

/* Changes outside `keep` that the plain report names; --json has them all. */
#define OUTSIDE_NAMED_MAX 10
