/* topoplan and SimGrid on the same work: one GPU and one 400 Gb/s NIC a node, on ideal wires. */
#include "tools/bench/bench.h"

#include <math.h>
#include <stdio.h>

enum { NODES_PER_LEAF = 32, CABLE_GBPS = 400, DEGRADED_LINKS = 10, RUNS = 21 };

static const double least_ratio = 100;
static const double most_disagreement = 0.01;

typedef struct {
    const char *title;
    int ranks;
    bool degraded_fat_tree;
    const char *options; /* topoplan's */
    const char *kind;    /* the SimGrid driver's, with what it moves */
    const char *data;
    const char *solver; /* SimGrid's options */
} work;

/* Each event here touches most flows, so SimGrid is quicker when it solves afresh than with its default. */
static const char afresh[] = "--cfg=network/optim:Full --cfg=network/maxmin-selective-update:no";

enum { ALLTOALL_ON_SWITCH = 1 };

static const work works[] = {
    {"Ring All-Reduce", 1024, false, "--algorithm ring --bytes 1G", "ring", "1073741824", afresh},
    [ALLTOALL_ON_SWITCH] = {"All-to-all", 256, false, "--collective alltoall --bytes 1G", "alltoall",
                            "1073741824", afresh},
    {"Ring All-Reduce, degraded fat tree", 1024, true, "--algorithm ring --bytes 1G", "ring", "1073741824",
     afresh},
    {"All-to-all, degraded fat tree", 256, true, "--collective alltoall --bytes 1G", "alltoall", "1073741824",
     afresh},
    {"All-to-all, random sizes", 96, false, "--flows flows.csv", "flows", "flows.csv", afresh},
    {"The same, SimGrid's default solver", 96, false, "--flows flows.csv", "flows", "flows.csv", ""},
};

/* Slows down NICs and leaves' uplinks in turn, no two on one node or leaf, and tells both programs. */
static void degrade(int ranks, GString *xml, GString *simgrid_edits)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    while (g_hash_table_size(taken) < DEGRADED_LINKS) {
        bool at_leaf = g_hash_table_size(taken) % 2;
        int node = g_rand_int_range(random, 0, ranks);
        int gbps = g_rand_int_range(random, CABLE_GBPS / 4, CABLE_GBPS);
        char *name = g_strdup_printf(at_leaf ? "leaf%d" : "node%d", at_leaf ? node / NODES_PER_LEAF : node);
        if (!g_hash_table_add(taken, name))
            continue;

        g_string_append_printf(xml, "<edit link='%s/%s%d:net' to='%dGb/s'/>\n", name, at_leaf ? "up" : "nic",
                               at_leaf ? node % NODES_PER_LEAF : 0, gbps);
        g_string_append_printf(simgrid_edits, " %s=%.0f", name,
                               (gbps + (at_leaf ? (NODES_PER_LEAF - 1) * CABLE_GBPS : 0)) * 1e9 / 8);
    }
}

/* Writes cluster.xml, and returns the same for SimGrid's driver. */
static char *write_cluster(const work *job)
{
    g_autoptr(GString) xml = g_string_new(NULL);
    GString *simgrid = g_string_new(NULL);

    g_string_printf(
        xml,
        "<cluster version='1'><node-type name='host' nvlinks='none'><cpu vendor='amd'>\n"
        "<pcie-switch link='gen5x16'><gpu model='h100-pcie'/><nic speed='%dGb/s'/></pcie-switch>\n"
        "</cpu></node-type><nodes count='%d'/>\n",
        CABLE_GBPS, job->ranks);
    g_string_printf(simgrid, "%s %d %s %d", job->kind, job->ranks, job->data,
                    job->degraded_fat_tree ? NODES_PER_LEAF : 0);
    if (job->degraded_fat_tree) {
        g_string_append_printf(
            xml, "<fabric net='ib' routing='adaptive' switch-ports='%d' nodes-per-leaf='%d'/>\n",
            2 * NODES_PER_LEAF, NODES_PER_LEAF);
        degrade(job->ranks, xml, simgrid);
    }
    write_input("cluster.xml", g_string_append(xml, "</cluster>\n")->str);
    return g_string_free(simgrid, false);
}

static measurement run_simgrid(benchmark *bench, const work *job)
{
    g_autofree char *arguments = write_cluster(job);
    measurement run = measure(bench->simgrid, 1, "--log=root.thres:warning %s %s", job->solver, arguments);

    if (job == &works[ALLTOALL_ON_SWITCH])
        bench->alltoall_seconds = run.answered ? run.seconds : 0;
    return run;
}

double simgrid_alltoall_seconds(benchmark *bench)
{
    if (bench->alltoall_seconds == 0)
        run_simgrid(bench, &works[ALLTOALL_ON_SWITCH]);
    return bench->alltoall_seconds;
}

static void compare(benchmark *bench, const work *job)
{
    measurement theirs = run_simgrid(bench, job);
    measurement ours = measure(bench->topoplan, RUNS, "simulate cluster.xml --line-rate %s", job->options);
    measurement exact =
        measure(bench->topoplan, 1, "simulate cluster.xml --line-rate %s --json", job->options);
    double ratio = theirs.seconds / ours.seconds;
    double disagreement = fabs(exact.reported / theirs.reported - 1);
    bool met = theirs.answered && ours.answered && ratio >= least_ratio &&
               ours.megabytes < theirs.megabytes && disagreement <= most_disagreement;

    printf("| %s | %d | %.2f | %.0f | %.1f | %.0f | %.4f%% | %.0fx | %s |\n", job->title, job->ranks,
           theirs.seconds, theirs.megabytes, ours.seconds * 1e3, ours.megabytes, 100 * disagreement, ratio,
           verdict(bench, met));
}

void bench_simgrid(benchmark *bench)
{
    printf("Target: 100x, less memory, and simulated times within 1%%.\n\n"
           "| Work | Ranks | SimGrid s | MB | topoplan ms | MB | Times differ | Ratio | |\n"
           "|---|--:|--:|--:|--:|--:|--:|--:|---|\n");
    write_flows(works[G_N_ELEMENTS(works) - 1].ranks, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(works); i++)
        compare(bench, &works[i]);
}
