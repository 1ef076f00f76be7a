/* Every command on every kind of machine and cluster. Each input is timed with --json; the slowest is then
 * timed through each interface, since the others add little but the same printing. */
#include "tools/bench/bench.h"
#include "tools/bench/clusters.h"
#include "tools/bench/machines.h"
#include "tools/bench/mock_host.h"

#include <math.h>
#include <stdio.h>

enum { MOST_SAMPLES = 32 };

/* The benchmark of matrices has the seeds below this. */
enum { FRESH_SEED = 101 };

static const double most_machine_seconds = 0.05;

/* HALF stands for half of the system's GPUs, and NODES for a node for each eight of them, or eight at least.
 */
typedef struct {
    const char *arguments;
    const char *call; /* of bench-calls; NULL where the library has none */
    bool has_page;
} command;

static const command on_a_system[] = {
    {"analyze", "analyze", true},
    {"analyze --what-if gpu1:pcie=gen3x4", NULL, true},
    {"analyze --model llama3-70b", NULL, true},
    {"compare preset:dgx-h100", "compare", true},
    {"predict", "predict", false},
    {"paths", "paths", false},
    {"scale --model bert-large", "scale", false},
    {"scale --model llama3-8b", "layouts", false},
    {"scale --model llama3-8b --serve", "serving", false},
    {"simulate --collective alltoall", "simulate", false},
    {"simulate --trace trace.json", NULL, false},
    {"explain nccl.log", "explain", true},
    {"explain --speedup 2", "speedup", true},
    {"calibrate nccl.log --force", "calibrate", false},
    {"place --gpus HALF", "place", false},
    {"place --gpus HALF --bytes 64K", NULL, false},
    {"place --gpus HALF --collective alltoall", NULL, false},
    {"synth --collective allgather", "allgather", false},
    {"synth --collective allreduce", "allreduce", false},
    {"synth --collective alltoall", "alltoall", false},
    {"synth --collective sendrecv", NULL, false},
    {"design --nic 400 --nodes NODES", "fabric", true},
    {"export --to xml", "xml", false},
    {"export --to svg", "svg", false},
    {0},
};

static const command without_input[] = {
    {"collect", NULL, false},
    {"analyze", NULL, true},
    {"list gpus", "gpus", false},
    {"list presets", "presets", false},
    {"list models", "models", false},
    {"list parts", "parts", false},
    {"design --model bert-large --budget 30K", "workstation", true},
    {0},
};

/* The inputs that lie past a command's stated limits, with words of the message that says so. */
static const struct {
    const char *command, *input, *words;
} refusals[] = {
    {"design", "four node types", "a design repeats one"},
    {"design", "a healthy fat tree", "Three tiers of these switches cannot join"},
};

typedef struct {
    char file[24];
    const char *title;
    int gpus;
} sample;

typedef struct {
    const char *title;
    int most_gpus;
    double most_seconds;
    int survey_runs; /* on each input */
    int runs;        /* on the slowest, by each interface; with 0, the survey's figure stands alone */
    int count;
    sample samples[MOST_SAMPLES];
} size_class;

typedef struct {
    const sample *input; /* the slowest that was answered, or else the first */
    measurement run;
    double median_seconds, megabytes; /* of all the inputs */
    int refused;                      /* as `refusals` has it */
    double refusal_seconds;           /* the longest */
    int failed;                       /* in any other way */
} survey;

/* A run at 1 GB/s, so slow that `explain` tries every suspect. */
static void write_log(int ranks)
{
    g_autoptr(GString) log = g_string_new("all_reduce_perf\n");

    for (gint64 bytes = 8; bytes <= 8LL << 30; bytes *= 4) {
        double microseconds = 50 + (double)bytes / 1e3;
        double rate = (double)bytes / microseconds / 1e3;
        g_string_append_printf(log, "%lld %lld float sum -1 %.1f %.2f %.2f 0\n", (long long)bytes,
                               (long long)bytes / 4, microseconds, rate, rate * 2 * (ranks - 1) / ranks);
    }
    write_input("nccl.log", log->str);
}

static int nodes_for(const sample *input)
{
    return MAX(8, input->gpus / 8);
}

static measurement run_program(const benchmark *bench, const command *row, const sample *input, int runs,
                               const char *form)
{
    g_autoptr(GString) arguments = g_string_new(row->arguments);
    g_autofree char *half = g_strdup_printf("%d", input->gpus / 2);
    g_autofree char *nodes = g_strdup_printf("%d", nodes_for(input));

    g_string_replace(arguments, "HALF", half, 1);
    g_string_replace(arguments, "NODES", nodes, 1);
    write_log(input->gpus);
    return measure(bench->topoplan, runs, "%s %s %s", arguments->str, input->file, form);
}

/* For the run that has just ended. */
static bool is_stated_refusal(const command *row, const sample *input, const measurement *run)
{
    for (size_t i = 0; i < G_N_ELEMENTS(refusals) && run->declined; i++) {
        g_autofree char *rest = output_after(refusals[i].words);
        if (*rest && g_str_has_prefix(row->arguments, refusals[i].command) &&
            g_strcmp0(input->title, refusals[i].input) == 0)
            return true;
    }
    return false;
}

static survey find_slowest(const benchmark *bench, const command *row, const size_class *class)
{
    double seconds[MOST_SAMPLES];
    survey found = {.input = class->samples};

    for (int i = 0; i < class->count; i++) {
        measurement run = run_program(bench, row, &class->samples[i], class->survey_runs, "--json");

        seconds[i] = run.seconds;
        found.megabytes = MAX(found.megabytes, run.megabytes);
        if (is_stated_refusal(row, &class->samples[i], &run)) {
            found.refused++;
            found.refusal_seconds = MAX(found.refusal_seconds, run.seconds);
        } else if (!run.answered) {
            found.failed++;
        } else if (run.seconds > found.run.seconds) {
            found.input = &class->samples[i];
            found.run = run;
        }
    }
    found.median_seconds = median(seconds, class->count);
    return found;
}

/* Prints the cells of text, JSON, HTML and the C API, and returns the longest; HUGE_VAL if one failed. */
static double time_interfaces(const benchmark *bench, const command *row, const size_class *class,
                              const survey *found)
{
    enum { TEXT, JSON, HTML, LIBRARY, INTERFACES };
    const sample *input = found->input;
    measurement runs[INTERFACES] = {[JSON] = found->run};
    double longest = 0;

    if (class->runs > class->survey_runs)
        runs[JSON] = run_program(bench, row, input, class->runs, "--json");
    if (class->runs)
        runs[TEXT] = run_program(bench, row, input, class->runs, "");
    if (class->runs && row->has_page)
        runs[HTML] = run_program(bench, row, input, class->runs, "--html page.html");
    if (class->runs && row->call) {
        runs[LIBRARY] =
            measure(bench->calls, class->runs, "%s '%s' %d", row->call, input->file, nodes_for(input));
        runs[LIBRARY].seconds = runs[LIBRARY].answered ? runs[LIBRARY].reported : runs[LIBRARY].seconds;
    }

    for (const measurement *run = runs; run < runs + INTERFACES; run++) {
        if (run->seconds > 0 && run->answered)
            printf(" %.*f", run->seconds < 0.00995, run->seconds * 1e3);
        else if (run->seconds > 0)
            printf(" failed");
        printf(" |");
        longest = MAX(longest, run->answered || run->seconds == 0 ? run->seconds : HUGE_VAL);
    }
    return longest;
}

/* A quick refusal of all the inputs neither meets the target nor misses it. */
static void print_outcome(benchmark *bench, const size_class *class, const survey *found, double longest)
{
    bool met = MAX(longest, found->refusal_seconds) <= class->most_seconds && !found->failed;
    bool judged = !met || found->refused < class->count;

    if (judged)
        printf(" %s", verdict(bench, met));
    if (found->failed)
        printf("; %d of %d failed", found->failed, class->count);
    if (found->refused)
        printf("%s %d of %d refused, in %.0f ms", judged ? ";" : "", found->refused, class->count,
               found->refusal_seconds * 1e3);
    printf(" |\n");
}

static void time_class(benchmark *bench, const command *row, const size_class *class)
{
    printf("%s. Target: %.0f ms.\n\n", class->title, class->most_seconds * 1e3);
    printf("| Command | Median input, ms | Slowest input | Text | JSON | HTML | C API | MB | |\n"
           "|---|--:|---|--:|--:|--:|--:|--:|---|\n");
    for (; row->arguments; row++) {
        survey found = find_slowest(bench, row, class);

        printf("| `%s` | %.0f | ", row->arguments, found.median_seconds * 1e3);
        if (*found.input->file)
            printf("%d GPUs: %s", found.input->gpus, found.input->title);
        printf(" |");

        double longest = time_interfaces(bench, row, class, &found);
        printf(" %.0f |", found.megabytes);
        print_outcome(bench, class, &found, longest);
    }
    printf("\n");
}

/* Adds it to the first class that holds so many GPUs, and gives the name for its file. */
static const char *add_sample(size_class *class, const char *title, int gpus)
{
    while (gpus > class->most_gpus)
        class ++;
    g_assert(class->count < MOST_SAMPLES);

    sample *added = &class->samples[class->count++];
    *added = (sample){.title = title, .gpus = gpus};
    g_snprintf(added->file, sizeof added->file, "system-%d-%d", gpus, class->count);
    return added->file;
}

void bench_machines(benchmark *bench)
{
    size_class classes[] = {
        {"One machine of up to 16 GPUs", 16, most_machine_seconds, .survey_runs = 3, .runs = 7},
        {"One machine of 32 GPUs", 32, most_machine_seconds, .survey_runs = 3, .runs = 7},
        {"One machine of 64 GPUs", G_MAXINT, most_machine_seconds, .survey_runs = 3, .runs = 7}};
    size_class host = {"Without an input, on a mock machine of 8 GPUs",
                       8,
                       most_machine_seconds,
                       .survey_runs = 7,
                       .runs = 7,
                       .count = 1,
                       .samples[0].gpus = 8};

    for (const matrix_kind *kind = matrix_kinds; kind->title; kind++)
        write_matrix(kind, FRESH_SEED, add_sample(classes, kind->title, kind->gpus));

    enter_mock_host(classes[0].samples[0].file);
    time_class(bench, without_input, &host);
    leave_mock_host();
    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
        time_class(bench, on_a_system, &classes[i]);
}

void bench_clusters(benchmark *bench)
{
    size_class classes[] = {{"Up to 131,072 GPUs", 131072, 5, .survey_runs = 1, .runs = 1},
                            {"Eight times as many", G_MAXINT, 40, .survey_runs = 1, .runs = 0}};

    for (const cluster_kind *kind = cluster_kinds; kind->title; kind++)
        write_cluster(kind, add_sample(classes, kind->title, kind->gpus));
    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
        time_class(bench, on_a_system, &classes[i]);
}
