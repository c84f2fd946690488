/* The broker process, from confining itself to the run's last record. */
#pragma once

#include "enforce/launch.h"

/* A signal that reached the supervisor. */
struct relayed_signal {
    int number;
    int from_terminal; /* The whole foreground group got it, so it is not to be sent again. */
};

struct broker_links {
    pid_t supervisor;
    int signals; /* Carries struct relayed_signal; ends when the supervisor dies. */
    int recorder_ready;
    int recorder_alive; /* Ends when the recorder dies. */
};

/* Returns the status for the whole run. Exit at once afterwards: threads are left behind. */
int broker_run(const struct launch *launch, const struct broker_links *links, struct diag *diag);
