#include "tools/cli/gather.h"

#include <signal.h>
#include <unistd.h>

enum { MOST_OUTPUT = 32 << 20 };

/* With these flags GLib starts it by posix_spawn, and not by two forks. */
static int start(program *wanted, GPid *process)
{
    g_auto(GStrv) words = g_strsplit(wanted->line, " ", -1);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", true);
    GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL | G_SPAWN_DO_NOT_REAP_CHILD |
                        G_SPAWN_LEAVE_DESCRIPTORS_OPEN | G_SPAWN_CLOEXEC_PIPES;
    int output = -1;

    if (g_spawn_async_with_pipes(NULL, words, environment, flags, NULL, NULL, process, NULL, &output, NULL,
                                 NULL))
        wanted->output = g_string_new(NULL);
    return output;
}

/* False once the program has said all that it will. */
static bool take_output(program *running, int pipe_end)
{
    char chunk[1 << 16];
    ssize_t size = read(pipe_end, chunk, sizeof chunk);

    g_string_append_len(running->output, chunk, MAX(size, 0));
    return size > 0 && running->output->len < MOST_OUTPUT;
}

void run_programs(program *programs, int count, int patience)
{
    g_autofree GPollFD *pipes = g_new0(GPollFD, count);
    g_autofree GPid *processes = g_new0(GPid, count);
    gint64 deadline = g_get_monotonic_time() + (gint64)patience * G_USEC_PER_SEC;
    int running = 0;

    /* Nobody waits for a child, so one that is stuck in the driver cannot hold us up. */
    signal(SIGCHLD, SIG_IGN);
    for (int i = 0; i < count; i++) {
        pipes[i] = (GPollFD){.fd = start(&programs[i], &processes[i]), .events = G_IO_IN};
        running += pipes[i].fd >= 0;
    }
    for (gint64 left = 0; running && (left = deadline - g_get_monotonic_time()) > 0;) {
        if (g_poll(pipes, count, (int)(left / 1000) + 1) <= 0)
            continue;
        for (int i = 0; i < count; i++) {
            if (!pipes[i].revents || take_output(&programs[i], pipes[i].fd))
                continue;
            close(pipes[i].fd);
            pipes[i].fd = -1;
            running--;
        }
    }
    for (int i = 0; i < count; i++) {
        programs[i].hung = pipes[i].fd >= 0;
        if (programs[i].hung) {
            kill(processes[i], SIGKILL);
            close(pipes[i].fd);
        }
    }
}
