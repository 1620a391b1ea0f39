/* Notices when the files of a running server change. */
#pragma once

/* A fiber, pinned to worker 0, that runs until it is cancelled. `argument` is the control. */
int file_watch_run(void *argument);
