#include "tests/support/support.h"
#include "topo/nvlinks.h"

enum { GPUS = TP_MAX_NODE_GPUS };

/* What a machine's bundles must come to, kept in plain tables. */
typedef struct {
    int direct[GPUS][GPUS];
    int to_switch[GPUS];
    int switch_of[GPUS];
} wiring;

static void add_random_bundle(GRand *random, tp_machine *machine, wiring *known)
{
    int a = g_rand_int_range(random, 0, GPUS);
    int b = g_rand_int_range(random, 0, GPUS);
    int count = g_rand_int_range(random, 1, 19);

    if (a != b && g_rand_int_range(random, 0, 8)) {
        tp_machine_ensure_nvlink(machine, a, TP_TO_GPU, b)->count = count;
        known->direct[a][b] = known->direct[b][a] = count;
    } else if (g_rand_boolean(random)) {
        tp_machine_ensure_nvlink(machine, a, TP_TO_CPU, 0)->count = count;
    } else if (!known->to_switch[a]) {
        tp_machine_add_nvlink(machine, (tp_nvlink){.gpu = a, TP_TO_NVSWITCH, b % 3, count});
        known->to_switch[a] = count;
        known->switch_of[a] = b % 3;
    }
}

static int cell_of(const wiring *known, int a, int b)
{
    if (known->direct[a][b])
        return known->direct[a][b];
    return known->switch_of[a] == known->switch_of[b] ? MIN(known->to_switch[a], known->to_switch[b]) : 0;
}

static void bundles_are_found_in_whatever_order_they_came(void)
{
    for (guint32 seed = 0; seed < 20; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(tp_machine) machine = tp_machine_new();
        guint64 unwired = (guint64)(g_rand_int(random) & 0x11111111) << seed;
        wiring known = {0};

        for (guint32 i = 0; i < 100 * seed; i++)
            add_random_bundle(random, machine, &known);
        tp_unwire(machine, unwired);

        for (int a = 0; a < GPUS; a++)
            for (int b = 0; b < GPUS; b++)
                if (a != b)
                    g_assert_cmpint(tp_machine_nvlinks_between(machine, a, b), ==,
                                    unwired & (tp_gpu_bit(a) | tp_gpu_bit(b)) ? 0 : cell_of(&known, a, b));
    }
}

static void the_order_of_bundles_sets_no_machine_apart(void)
{
    static const tp_nvlink bundles[] = {{.gpu = 2, TP_TO_GPU, 1, 4},
                                        {.gpu = 0, TP_TO_CPU, 0, 3},
                                        {.gpu = 0, TP_TO_GPU, 3, 2},
                                        {.gpu = 1, TP_TO_NVSWITCH, 0, 6}};
    g_autoptr(tp_machine) forward = tp_machine_new();
    g_autoptr(tp_machine) backward = tp_machine_new();

    for (size_t i = 0; i < G_N_ELEMENTS(bundles); i++) {
        tp_machine_add_nvlink(forward, bundles[i]);
        tp_machine_add_nvlink(backward, bundles[G_N_ELEMENTS(bundles) - 1 - i]);
    }
    g_assert_true(tp_machine_equal(forward, backward));
    g_assert_cmpuint(tp_machine_hash(forward), ==, tp_machine_hash(backward));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/machine/bundles-are-found", bundles_are_found_in_whatever_order_they_came);
    g_test_add_func("/machine/order-of-bundles", the_order_of_bundles_sets_no_machine_apart);
    return g_test_run();
}
