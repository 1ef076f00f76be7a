/* Fleets of eight-GPU hosts, of which one in twenty is odd, against dshbak -c on the same text. */
#include "tools/bench/bench.h"

#include <glib/gstdio.h>
#include <stdio.h>

enum { RUNS = 3, SLOTS = 8, LINKS = 18, ONE_IN = 20, TARGET_HOSTS = 10000, TARGET_SECONDS = 3 };

/* The time of dshbak -c grows with the square of the hosts: minutes for 10,000. */
enum { MOST_FOR_PEER = 1000 };

static const char legend[] =
    "\nLegend:\n\n  X    = Self\n"
    "  SYS  = Connection traversing PCIe as well as the SMP interconnect between NUMA nodes (e.g., QPI/UPI)\n"
    "  NODE = Connection traversing PCIe as well as the interconnect between PCIe Host Bridges within a NUMA "
    "node\n"
    "  PIX  = Connection traversing at most a single PCIe bridge\n"
    "  NV#  = Connection traversing a bonded set of # NVLinks\n";

typedef struct {
    int gpus, count;
    int slots[2 * SLOTS]; /* of the GPUs, and then of the NICs */
    int weak_slot, weak_links;
} host;

static host random_host(GRand *random)
{
    bool odd = g_rand_int_range(random, 0, ONE_IN) == 0;
    int lost_gpu = odd ? g_rand_int_range(random, 0, 2 * SLOTS) : -1;
    int lost_nic = odd ? g_rand_int_range(random, 0, 2 * SLOTS) : -1;
    host made = {.weak_slot = odd ? g_rand_int_range(random, 0, SLOTS) : -1,
                 .weak_links = g_rand_int_range(random, 1, LINKS)};

    for (int slot = 0; slot < SLOTS; slot++)
        if (slot != lost_gpu)
            made.slots[made.count++] = slot;
    made.gpus = made.count;
    for (int slot = 0; slot < SLOTS; slot++)
        if (slot != lost_nic)
            made.slots[made.count++] = slot;
    return made;
}

static void append_label(GString *text, const host *shown, int device)
{
    g_string_append_printf(text, "%s%d", device < shown->gpus ? "GPU" : "NIC",
                           device < shown->gpus ? device : device - shown->gpus);
}

static void append_row(GString *text, const host *shown, int device)
{
    int slot = shown->slots[device];

    append_label(text, shown, device);
    for (int other = 0; other < shown->count; other++) {
        int peer = shown->slots[other];
        const char *far = slot / 4 == peer / 4 ? "\tNODE" : "\tSYS";
        if (other == device)
            g_string_append(text, "\t X ");
        else if (MAX(device, other) < shown->gpus)
            g_string_append_printf(text, "\tNV%d",
                                   slot == shown->weak_slot || peer == shown->weak_slot ? shown->weak_links
                                                                                        : LINKS);
        else
            g_string_append(text, slot == peer ? "\tPIX" : far);
    }
    if (device < shown->gpus)
        g_string_append(text, slot < 4 ? "\t0-55\t0" : "\t56-111\t1");
    g_string_append_c(text, '\n');
}

/* Measurements differ from host to host, so that each must be read and checked by itself. */
static void append_copies(GString *text, int gpus, GRand *random)
{
    g_string_append(
        text,
        "Running device_to_device_memcpy_write_ce.\nmemcpy CE GPU(row) <- GPU(column) bandwidth (GB/s)\n");
    for (int peer = 0; peer < gpus; peer++)
        g_string_append_printf(text, "%10d", peer);
    for (int gpu = 0; gpu < gpus; gpu++) {
        g_string_append_printf(text, "\n%d", gpu);
        for (int peer = 0; peer < gpus; peer++)
            g_string_append_printf(text, "%10.2f", peer == gpu ? 0 : g_rand_double_range(random, 390, 395));
    }
    g_string_append_c(text, '\n');
}

/* As `nvidia-smi -L; nvidia-smi topo -m` prints it, with UUIDs of its own. */
static GString *random_output(GRand *random, bool with_copies)
{
    host shown = random_host(random);
    GString *text = g_string_new(NULL);

    for (int gpu = 0; gpu < shown.gpus; gpu++)
        g_string_append_printf(text,
                               "GPU %d: NVIDIA H100 80GB HBM3 (UUID: GPU-%08x-0000-0000-0000-0000%08x)\n",
                               gpu, g_rand_int(random), g_rand_int(random));
    for (int device = 0; device < shown.count; device++)
        append_label(g_string_append_c(text, '\t'), &shown, device);
    g_string_append(text, "\tCPU Affinity\tNUMA Affinity\n");
    for (int device = 0; device < shown.count; device++)
        append_row(text, &shown, device);
    g_string_append(text, legend);
    if (with_copies)
        append_copies(text, shown.gpus, random);
    return text;
}

/* Writes pdsh.txt, and the same as a folder. */
static void write_fleet(int hosts, bool with_folder, bool with_copies)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    FILE *labelled = fopen("pdsh.txt", "w");

    for (int number = 0; number < hosts; number++) {
        g_autoptr(GString) text = random_output(random, with_copies);
        g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
        g_autofree char *path = g_strdup_printf("hosts/gpu%06d", number);
        for (char **line = lines; line[1]; line++)
            fprintf(labelled, "gpu%06d: %s\n", number, *line);
        if (with_folder)
            write_input(path, text->str);
    }
    fclose(labelled);
}

static void print_row(benchmark *bench, int hosts, const char *kind, const char *input, const char *peer)
{
    measurement own = measure(bench->topoplan, RUNS, "analyze %s", input);
    measurement theirs = peer ? measure(peer, 1, "-c %s", input) : (measurement){0};

    printf("| %d | %s | %.3g s | %.0f MB | ", hosts, kind, own.seconds, own.megabytes);
    if (theirs.answered)
        printf("%.3g s (%.2gx)", theirs.seconds, theirs.seconds / own.seconds);
    if (hosts == TARGET_HOSTS || !own.answered)
        printf(" | %d s: %s |\n", TARGET_SECONDS,
               verdict(bench, own.answered && own.seconds <= TARGET_SECONDS));
    else
        printf(" | |\n");
}

void bench_fleet(benchmark *bench)
{
    g_autofree char *dshbak = g_find_program_in_path("dshbak");

    printf("| Hosts | Input | `analyze` | Memory | `dshbak -c` | Target |\n|--:|---|--:|--:|--:|---|\n");
    for (int hosts = TARGET_HOSTS / 100; hosts <= TARGET_HOSTS * 10; hosts *= 10) {
        write_fleet(hosts, hosts == TARGET_HOSTS, false);
        print_row(bench, hosts, "pdsh", "pdsh.txt", hosts <= MOST_FOR_PEER ? dshbak : NULL);
        if (hosts == TARGET_HOSTS)
            print_row(bench, hosts, "A folder", "hosts", NULL);
    }
    write_fleet(TARGET_HOSTS, false, true);
    print_row(bench, TARGET_HOSTS, "pdsh, with nvbandwidth", "pdsh.txt", NULL);
    g_remove("pdsh.txt");
}
