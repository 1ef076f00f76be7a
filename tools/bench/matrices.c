/* `analyze` on one machine's matrix, against the time that the program needs to start. */
#include "tools/bench/bench.h"
#include "tools/bench/machines.h"

#include <math.h>
#include <stdio.h>

enum { SMALL_GPUS = 16, RUNS = 11 };

static const double most_startups = 3;
static const double most_megabytes = 30;
static const double most_seconds_when_large = 1;

/* The worst of some matrices. */
typedef struct {
    double seconds, startups, megabytes;
    int count, refused;
} tally;

/* The two commands take turns, so that a change in the machine's load meets both. */
static void add_matrix(const benchmark *bench, const char *path, tally *worst)
{
    g_autofree char *quoted = g_shell_quote(path);
    double seconds[RUNS];
    double startups[RUNS];
    measurement run = {0};

    for (int i = 0; i < RUNS; i++) {
        run = measure(bench->topoplan, 1, "analyze %s", quoted);
        seconds[i] = run.seconds;
        startups[i] = run.seconds / measure(bench->topoplan, 1, "--version").seconds;
        worst->megabytes = MAX(worst->megabytes, run.megabytes);
    }
    worst->seconds = fmax(worst->seconds, median(seconds, RUNS));
    worst->startups = fmax(worst->startups, median(startups, RUNS));
    worst->count++;
    worst->refused += !run.answered;
}

static bool is_quick(tally worst)
{
    return worst.startups <= most_startups && worst.megabytes < most_megabytes;
}

static void print_row(const char *title, tally worst, const char *target, const char *result)
{
    printf("| %s | %d | %.1f | %.1f | %.0f | %s | %s |\n", title, worst.count, worst.seconds * 1e3,
           worst.startups, worst.megabytes, target, result);
}

static void run_kind(benchmark *bench, const matrix_kind *kind)
{
    g_autofree char *title = g_strdup_printf("%d GPUs: %s", kind->gpus, kind->title);
    bool small = kind->gpus <= SMALL_GPUS;
    tally worst = {0};

    for (int seed = 1; seed <= kind->seeds; seed++) {
        write_matrix(kind, seed, "matrix.txt");
        add_matrix(bench, "matrix.txt", &worst);
    }
    bool met = small ? is_quick(worst) : worst.seconds <= most_seconds_when_large;
    print_row(title, worst, small ? "3x, 30 MB" : "1 s", verdict(bench, met && !worst.refused));
}

static void run_folder(benchmark *bench, const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    g_autofree char *folder_name = g_path_get_basename(path);
    tally worst = {0};

    for (const char *name = g_dir_read_name(folder); name; name = g_dir_read_name(folder)) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        if (g_str_has_suffix(name, ".txt"))
            add_matrix(bench, file, &worst);
    }
    g_autofree char *title = g_strdup_printf("%s/*.txt (%d refused)", folder_name, worst.refused);
    print_row(title, worst, "3x, 30 MB", verdict(bench, worst.refused < worst.count && is_quick(worst)));
}

void bench_matrices(benchmark *bench)
{
    printf("`topoplan --version` takes %.1f ms. Each row gives the worst of its matrices.\n\n",
           measure(bench->topoplan, RUNS, "--version").seconds * 1e3);
    printf("| `analyze` on | Matrices | ms | Start-ups | MB | Target | |\n|---|--:|--:|--:|--:|---|---|\n");
    for (const matrix_kind *kind = matrix_kinds; kind->title; kind++)
        run_kind(bench, kind);
    for (guint i = 0; i < bench->folders->len; i++)
        run_folder(bench, bench->folders->pdata[i]);
}
