/*
 * How libremit drives `remit run`. It is private: both sides must be of one version. The program
 * replies on a socket, in words (base/words.h), the verb first.
 */
#pragma once

/* Long options. The first two come first, so that every error can be sent. */
#define LIBRARY_CHANNEL "library-channel"     /* The socket's descriptor. */
#define LIBRARY_VERSION "library-version"     /* REMIT_VERSION. */
#define LIBRARY_ORIGIN "library-origin"       /* The file that the -p before it is a copy of. */
#define LIBRARY_DIRECTORY "library-directory" /* The command's; remit starts in the workspace. */
#define LIBRARY_BIND "library-bind"           /* Run nothing, and reply LIBRARY_BOUND. */

#define LIBRARY_FAILED "failed"   /* Then an errno, and the messages. */
#define LIBRARY_BOUND "bound"     /* Then the state directory; with a file from policy_export. */
#define LIBRARY_STARTED "started" /* Then the run's id, and the state directory. */
#define LIBRARY_ENDED "ended"     /* Then the exit status. Only after LIBRARY_STARTED. */
