/* NICs that are bonds of two ports. */
#include "tests/support/system.h"
#include "topo/rails.h"

#define NODE(nic) "GPU0 " nic "\nGPU0 X PIX\n" nic " PIX X\n"
#define FOUR(gbps)                                                                                           \
    {                                                                                                        \
        .gpu = "h100-pcie", .nodes = 4, .network = "roce", .nic_rate = (gbps)*TEST_GBPS                      \
    }

/* Reported: 240 Gb/s from a bond of two ports of 200 (NVIDIA/nccl-tests#265). */
static void test_one_port_by_default(void)
{
    tp_prediction bond = test_predict(SETUP(NODE("mlx5_bond_0"), FOUR(400)), TP_ALLREDUCE, NULL);
    double reported = tp_bus_bandwidth(TP_ALLREDUCE, 4, TEST_BYTES, 240 * TEST_GBPS);

    assert_near(bond.bus_bandwidth, test_allreduce(SETUP(NODE("mlx5_0"), FOUR(200))), 1e-12);
    g_assert_true(bond.fastest_seconds < reported && reported < bond.slowest_seconds);
}

static void test_queue_pairs_use_both(void)
{
    assert_near(test_allreduce(SETUP(NODE("mlx5_bond_0"), FOUR(400), .env = "NCCL_IB_QPS_PER_CONNECTION=2")),
                test_allreduce(SETUP(NODE("mlx5_0"), FOUR(400))), 1e-12);
    assert_near(test_allreduce(IDEAL(NODE("mlx5_bond_0"), FOUR(400))), 400 * TEST_GBPS, 1e-3);
}

static void test_nccl_reports_one_port(void)
{
    static const char dump[] =
        "NCCL's dump:\n<system version='1'><cpu numaid='0' arch='x86_64' vendor='GenuineIntel'>"
        "<pci busid='0000:10:00.0' class='0x030200'><gpu dev='0' sm='90' rank='0'/></pci>"
        "<pci busid='0000:11:00.0' class='0x020000'><nic><net name='mlx5_bond_0' dev='0' speed='200000' "
        "port='1'/></nic></pci>"
        "</cpu></system>";
    g_autoptr(test_system) node = test_system_new(SETUP(dump));

    assert_near(tp_machine_nic(tp_facts_machine_of(node->cluster->facts, 0), 0)->rate, 400 * TEST_GBPS,
                1e-12);
}

static void test_a_lone_bond_is_the_front_end(void)
{
    g_autoptr(test_system) node = test_system_new(SETUP("GPU0 mlx5_0 mlx5_1 mlx5_bond_0\nGPU0 X PIX PIX PIX\n"
                                                        "mlx5_0 PIX X PIX PIX\nmlx5_1 PIX PIX X PIX\n"
                                                        "mlx5_bond_0 PIX PIX PIX X\n"));
    const tp_machine *machine = tp_facts_machine_of(node->cluster->facts, 0);

    g_assert_cmpint(tp_rail_count(machine), ==, 2);
    g_assert_cmpint(tp_machine_nic(machine, 2)->rail, ==, -1);
}

static void test_names_show_the_network(void)
{
    static const char *const cases[][2] = {
        {NODE("mlx5_bond_0"), "roce"},
        {NODE("rocep49s0"), "roce"},
        {NODE("rdmap79s0"), "efa"},
        {NODE("mlx5_0"), "ib"},
        {"GPU0 mlx5_0 rocep1s0\nGPU0 X PIX PIX\nmlx5_0 PIX X PIX\nrocep1s0 PIX PIX X\n", "ib"},
        {"GPU0 mlx5_0 rocep1s0\nGPU0 X SYS PIX\nmlx5_0 SYS X SYS\nrocep1s0 PIX SYS X\n", "roce"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(test_system) node = test_system_new(SETUP(cases[i][0]));
        g_autoptr(test_system) told = test_system_new(SETUP(cases[i][0], {.network = "ib"}));
        g_assert_cmpstr(node->job->network->slug, ==, cases[i][1]);
        g_assert_cmpstr(told->job->network->slug, ==, "ib");
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/bonds/one-port-by-default", test_one_port_by_default);
    g_test_add_func("/bonds/queue-pairs-use-both", test_queue_pairs_use_both);
    g_test_add_func("/bonds/nccl-reports-one-port", test_nccl_reports_one_port);
    g_test_add_func("/bonds/a-lone-bond-is-the-front-end", test_a_lone_bond_is_the_front_end);
    g_test_add_func("/bonds/names-show-the-network", test_names_show_the_network);
    return g_test_run();
}
