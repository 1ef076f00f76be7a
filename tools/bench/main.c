/* Usage: bench TOPOPLAN SIMGRID-DRIVER CALLS [PART | FOLDER]...; tools/bench/run calls it. */
#include "tools/bench/bench.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <stdio.h>

static const struct {
    const char *name;
    void (*run)(benchmark *bench);
} parts[] = {
    {"matrices", bench_matrices}, {"simgrid", bench_simgrid},   {"scale", bench_scale},
    {"growth", bench_growth},     {"flows", bench_flows},       {"place", bench_place},
    {"synth", bench_synth},       {"llm", bench_llm},           {"design", bench_design},
    {"fleet", bench_fleet},       {"machines", bench_machines}, {"clusters", bench_clusters},
};

/* A bit for the part of that name, or 0. */
static unsigned part_bit(const char *name)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(parts); i++)
        if (g_str_equal(name, parts[i].name))
            return 1U << i;
    return 0;
}

static void remove_folder(const char *path)
{
    g_spawn_sync(NULL, (char **)(const char *[]){"rm", "-r", path, NULL}, NULL, G_SPAWN_SEARCH_PATH, NULL,
                 NULL, NULL, NULL, NULL, NULL);
}

int main(int argc, char **argv)
{
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    unsigned chosen = 0;
    bool understood = argc >= 4;

    for (int i = 4; i < argc; i++) {
        if (part_bit(argv[i]))
            chosen |= part_bit(argv[i]);
        else if (g_file_test(argv[i], G_FILE_TEST_IS_DIR))
            g_ptr_array_add(folders, g_canonicalize_filename(argv[i], NULL));
        else
            understood = false;
    }
    if (!understood) {
        fputs("Usage: tools/bench/run [PART]... [FOLDER-OF-MATRICES]...; docs/speed.md names the parts\n",
              stderr);
        return 2;
    }

    benchmark bench = {.topoplan = argv[1], .simgrid = argv[2], .calls = argv[3], .folders = folders};
    g_autofree char *working_folder = g_dir_make_tmp("topoplan-bench-XXXXXX", NULL);
    if (!working_folder || g_chdir(working_folder) != 0)
        g_error("no temporary folder can be made");

    signal(SIGPIPE, SIG_IGN); /* a `place --serve` that has died is a miss */
    setlinebuf(stdout);
    for (unsigned i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (!chosen || chosen & (1U << i)) {
            printf("### %s\n\n", parts[i].name);
            parts[i].run(&bench);
            printf("\n");
        }
    }
    printf("Targets missed: %d\n", bench.misses);
    remove_folder(working_folder);
    return bench.misses > 0;
}
