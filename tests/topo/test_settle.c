/* What is made of figures that the input leaves out: boards, models, and the NICs that carry GPU traffic. */
#include "tests/support/system.h"

static const tp_machine *machine_of(const test_system *system)
{
    return tp_facts_machine_of(system->cluster->facts, 0);
}

static void test_switch_or_mesh(void)
{
    static const struct {
        int gpus, cell;
        const char *model;
        bool switched;
        double links; /* of one GPU */
    } boards[] = {
        {8, 12, "a100-sxm", true, 12}, {4, 12, "a100-sxm", true, 12}, {4, 4, "a100-sxm", false, 12},
        {8, 18, "h100-sxm", true, 18}, {4, 6, "h100-sxm", false, 18}, {16, 6, "v100", true, 6},
        {4, 2, "v100", false, 6},      {8, 8, "800", true, 8},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(boards); i++) {
        g_autofree char *matrix = test_uniform_matrix(boards[i].gpus, boards[i].cell);
        g_autoptr(test_system) system = test_system_new(IDEAL(matrix));
        const tp_part *gpu = tp_machine_gpu(machine_of(system), 0);

        assert_contains(gpu->model->slug, boards[i].model);
        g_assert_cmpint(gpu->model_origin, ==, TP_ASSUMED);
        g_assert_cmpint(tp_machine_switch_link(machine_of(system), 0) != NULL, ==, boards[i].switched);
        assert_near(test_predict(IDEAL(matrix), TP_ALLREDUCE, "ring").bus_bandwidth,
                    boards[i].links * TEST_NVLINK, 1e-6);
    }
}

static int one_narrow_pair(int a, int b)
{
    return a + b == 1 ? 12 : 18;
}

static int one_poor_gpu(int a, int b)
{
    return a == 0 || b == 0 ? 12 : 18;
}

static void test_cell_that_no_switch_gives(void)
{
    g_autofree char *odd = test_matrix_of(8, one_narrow_pair);
    g_autofree char *sound = test_matrix_of(8, one_poor_gpu);
    g_autofree char *of_odd = test_assumptions(SETUP(odd));
    g_autofree char *of_sound = test_assumptions(SETUP(sound));

    assert_contains(of_odd, "GPUs 0 and 1 show NV12, though other cells give each 18 links");
    g_assert_null(strstr(of_sound, "other cells"));
}

static void test_guesses_are_stated(void)
{
    g_autofree char *matrix = test_uniform_matrix(8, 18);
    g_autofree char *guessed = test_assumptions(SETUP(matrix));
    g_autofree char *given = test_assumptions(SETUP(matrix, {.gpu = "b200", .pcie = "5", .cpu = "amd"}));

    assert_contains(guessed, "B200 fits as well");
    assert_contains(guessed, "PCIe 5 at full width");
    g_assert_cmpstr(given, ==, "");
    assert_near(test_allreduce(IDEAL(matrix, {.gpu = "b200"})), 2 * test_allreduce(IDEAL(matrix)), 1e-9);
}

static void test_model_without_links(void)
{
    g_autofree char *matrix = test_uniform_matrix(2, 4);
    g_autofree char *assumptions = test_assumptions(SETUP(matrix, {.gpu = "l40s"}));

    assert_contains(assumptions, "has none, so they are left out");
    assert_near(test_allreduce(IDEAL(matrix, {.gpu = "l40s"})), TEST_PCIE4, 1e-9);
}

/* Four GPUs at NV18, two on each socket beside a NIC; `left` and `right` end the rows of each socket. */
static char *four_gpus(const char *nic, const char *columns, const char *left, const char *right)
{
    return g_strdup_printf("\tGPU0\tGPU1\tGPU2\tGPU3\tNIC0\tNIC1%s\n"
                           "GPU0\tX\tNV18\tNV18\tNV18\t%s\tSYS%s\n"
                           "GPU1\tNV18\tX\tNV18\tNV18\t%s\tSYS%s\n"
                           "GPU2\tNV18\tNV18\tX\tNV18\tSYS\t%s%s\n"
                           "GPU3\tNV18\tNV18\tNV18\tX\tSYS\t%s%s\n"
                           "NIC0\t%s\t%s\tSYS\tSYS\tX\tSYS\n"
                           "NIC1\tSYS\tSYS\t%s\t%s\tSYS\tX\n",
                           columns, nic, left, nic, left, nic, right, nic, right, nic, nic, nic, nic);
}

static void test_trays(void)
{
    const char *columns = "\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID";
    char *trays[] = {four_gpus("NODE", columns, "\t0-71\t0\tN/A", "\t72-143\t1\tN/A"),
                     four_gpus("NODE", columns, "\t72-143\t1\tN/A", "\t0-71\t0\tN/A"),
                     four_gpus("PXB", columns, "\t0-63\t0\t2", "\t64-127\t1\t10"),
                     four_gpus("NODE", "", "", "")};
    char *halves[] = {four_gpus("NODE", columns, "\t0-47\t0\tN/A", "\t48-95\t1\tN/A"),
                      four_gpus("PXB", "", "", ""), test_uniform_matrix(4, 18)};

    for (size_t i = 0; i < G_N_ELEMENTS(trays); i++) {
        g_autofree char *tray = trays[i];
        assert_near(test_allreduce(IDEAL(tray, {.nodes = 18})), test_allreduce(IDEAL("preset:gb200-nvl72")),
                    1e-9);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(halves); i++) {
        g_autofree char *half = halves[i];
        g_autofree char *assumptions = test_assumptions(SETUP(half));
        assert_contains(assumptions, "GPU model H100");
        assert_contains(assumptions, "--gpu gb200");
        assert_setup_refused(SETUP(half, {.nodes = 18}), "--gpu gb200");
    }
}

static int pairs_of_three_links(int a, int b)
{
    return a / 2 == b / 2 ? 3 : 0;
}

static int triples_of_two_links(int a, int b)
{
    return a / 3 == b / 3 ? 2 : 0;
}

static void assert_host(const test_setup *setup, const char *cpu, int links_to_cpu)
{
    g_autoptr(test_system) system = test_system_new(setup);
    const tp_nvlink *bundle = tp_machine_nvlink(machine_of(system), 2, TP_TO_CPU, 0);

    g_assert_cmpstr(machine_of(system)->cpu->slug, ==, cpu);
    g_assert_cmpint(bundle ? bundle->count : 0, ==, links_to_cpu);
}

static void test_power_hosts(void)
{
    g_autofree char *pairs = test_matrix_of(4, pairs_of_three_links);
    g_autofree char *triples = test_matrix_of(6, triples_of_two_links);
    g_autofree char *part_of_board = test_uniform_matrix(3, 2);

    assert_host(SETUP(pairs), "power", 3);
    assert_host(SETUP(triples), "power", 2);
    assert_host(SETUP(pairs, {.cpu = "intel"}), "intel", 0);
    assert_host(SETUP(part_of_board), "intel", 0);
}

static void test_given_model_caps_pcie(void)
{
    g_autoptr(test_system) system = test_system_new(SETUP("preset:dgx-h100", {.gpu = "rtx4060ti"}));

    g_assert_cmpint(tp_machine_gpu(machine_of(system), 0)->pcie.generation, ==, 4);
    g_assert_cmpint(tp_machine_gpu(machine_of(system), 0)->pcie.lanes, ==, 8);
}

static void test_given_model_brings_its_board(void)
{
    g_autofree char *matrix = test_uniform_matrix(8, 18);
    const struct {
        const char *input, *model;
        bool switched;
        int cell;
    } cases[] = {
        {"preset:dgx-h100", "mi300x", false, 1},
        {"preset:dgx1-v100", "mi300x", false, 1},
        {matrix, "mi300x", false, 1},
        {"preset:dgx-h100", "a100-sxm-80", true, 12},
        {"preset:dgx-h100", "rtx3090", false, 4},
        {"preset:dgx-h100", "b200", true, 18},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(test_system) system = test_system_new(SETUP(cases[i].input, {.gpu = cases[i].model}));
        g_assert_cmpint(tp_machine_switch_link(machine_of(system), 0) != NULL, ==, cases[i].switched);
        g_assert_cmpint(tp_machine_nvlinks_between(machine_of(system), 2, 3), ==, cases[i].cell);
    }
}

static void test_added_nodes(void)
{
    const char *mixed =
        "<nodes names='a1' type='preset:dgx-h100'/><nodes names='b2' type='preset:dgx-a100'/>";
    g_autoptr(test_system) racks = test_system_new(SETUP("preset:gb200-nvl72", {.nodes = 36}));
    g_autoptr(test_system) padded = test_system_new(SETUP(mixed, {.nodes = 3}));
    g_autofree char *tray = tp_facts_node_name(racks->cluster->facts, 35);
    g_autofree char *copy = tp_facts_node_name(padded->cluster->facts, 2);
    g_autofree char *assumptions = test_assumptions(SETUP(mixed, {.nodes = 3}));

    g_assert_cmpstr(tray, ==, "tray36");
    g_assert_cmpstr(copy, ==, "node2");
    assert_contains(assumptions, "2 nodes of several kinds; --nodes repeats them in order to make 3");
}

static void test_sharp_needs_infiniband(void)
{
    assert_setup_refused(SETUP("preset:dgx-h100", {.nodes = 2, .network = "roce", .sharp = true}),
                         "needs InfiniBand");
    assert_setup_refused(SETUP("preset:aws-p5", {.nodes = 2, .sharp = true}), "leave out --sharp");
    assert_setup_refused(SETUP("<nodes names='a,b' type='preset:dgx-h100'/><fabric net='tcp' sharp='yes'/>"),
                         "sharp attribute");

    g_autoptr(test_system) bonded = test_system_new(
        SETUP("<node-type name='t'><cpu><gpu/><nic name='mlx5_bond_0' speed='400'/></cpu></node-type>"
              "<nodes count='2' type='t'/><fabric sharp='yes'/>"));
    g_assert_cmpstr(bonded->cluster->facts->fabric.network->slug, ==, "ib");
}

/* The rail of each NIC, with "-" for one that carries no GPU traffic. */
static void assert_rails(const char *parts, const char *rails)
{
    g_autofree char *xml = g_strdup_printf("<node-type><cpu>%s</cpu></node-type>", parts);
    g_autoptr(test_system) system = test_system_new(SETUP(xml));
    g_autoptr(GString) found = g_string_new(NULL);

    for (int nic = 0; nic < tp_machine_count(machine_of(system), TP_NIC); nic++) {
        int rail = tp_machine_nic(machine_of(system), nic)->rail;
        g_string_append_c(found, rail < 0 ? '-' : '0' + rail);
    }
    g_assert_cmpstr(found->str, ==, rails);
}

static void test_rails(void)
{
    assert_rails("<nic/><pcie-switch count='2'><gpu/><nic/></pcie-switch>", "-01");
    assert_rails("<pcie-switch count='2'><gpu/><nic speed='400'/><nic speed='100'/></pcie-switch>", "0-1-");
    assert_rails("<pcie-switch><gpu/><nic speed='400'/></pcie-switch><pcie-switch><gpu/><nic "
                 "speed='100'/></pcie-switch>",
                 "01");
    assert_rails("<pcie-switch><gpu/><pcie-switch><nic count='8'/></pcie-switch></pcie-switch>", "0-------");
    assert_rails("<pcie-switch><gpu/><nic count='4'/></pcie-switch>", "0123");
    assert_rails("<pcie-switch><gpu/><nic rdma='no'/></pcie-switch><nic/>", "-0");
    assert_rails("<gpu/><nic rdma='no'/>", "0");
    assert_rails("<pcie-switch><gpu/><nic idle='yes'/></pcie-switch><nic rdma='no'/>", "-0");
}

static void test_networks_need_nics(void)
{
    g_autofree char *matrix = test_uniform_matrix(2, 0);
    g_autofree char *assumptions = test_assumptions(SETUP(matrix, {.nodes = 2, .nic_rate = 100 * TEST_GBPS}));

    assert_contains(assumptions, "each node is given one");
    assert_setup_refused(SETUP(matrix, {.nodes = 2}), "--nic 100");
    assert_setup_refused(SETUP("<node-type><cpu><gpu/><nic/></cpu></node-type>", {.nodes = 2}),
                         "does not give their rate");
}

static void test_refusals(void)
{
    assert_setup_refused(SETUP("preset:dgx-h100", {.gpu = "h100-sxn"}), "did you mean h100-sxm");
    assert_setup_refused(SETUP("preset:dgx-h100", {.pcie = "9"}), "--pcie");
    assert_setup_refused(SETUP("preset:dgx-h100", {.cpu = "sparc"}), "--cpu");
    assert_setup_refused(SETUP("preset:dgx-h100", {.network = "myrinet"}), "--net");
    assert_setup_refused(SETUP("preset:dgx-h100", {.wiring = "star"}), "give rail or top-of-rack");
    assert_setup_refused(SETUP("preset:dgx-h100", .devices = "8"), "--devices");
    assert_setup_refused(SETUP("preset:dgx-h100", {.nodes = 4, .nvlink_domain = 12}), "must be whole nodes");
    assert_setup_refused(SETUP("preset:dgx1-v100", {.nodes = 4, .nvlink_domain = 16}), "no NVSwitch");
}

static void test_limits(void)
{
    assert_setup_refused(SETUP("preset:dgx-h100", {.nodes = TP_MAX_NODES + 1}), "limit is 262144 nodes");
    assert_setup_refused(SETUP("preset:dgx-h100", {.nodes = TP_MAX_GPUS / 8 + 1}), "limit is 1048576");
    assert_setup_refused(SETUP("preset:gb200-nvl72", {.nvlink_domain = 2304}), "limit for an NVLink domain");
    assert_setup_refused(SETUP("preset:dgx-h100", {.hosts = "node[0-999999999]"}), "--hosts");
    assert_setup_refused(SETUP("preset:dgx-h100", {.nodes = 131072, .oversubscription = 0.1}),
                         "cables, which is the limit");
}

/* Each of the eight GPUs of the board has one link to each other, however few a machine has. */
static void test_part_of_amd_board(void)
{
    for (int gpus = 2; gpus <= 8; gpus++) {
        g_autofree char *xml =
            g_strdup_printf("<node-type><cpu><gpu model='mi300x' count='%d'/></cpu></node-type>", gpus);
        g_autoptr(test_system) system = test_system_new(SETUP(xml));

        g_assert_cmpint(tp_machine_nvlinks_between(machine_of(system), 0, gpus - 1), ==, 1);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/settle/switch-or-mesh", test_switch_or_mesh);
    g_test_add_func("/settle/cell-that-no-switch-gives", test_cell_that_no_switch_gives);
    g_test_add_func("/settle/guesses-are-stated", test_guesses_are_stated);
    g_test_add_func("/settle/model-without-links", test_model_without_links);
    g_test_add_func("/settle/part-of-amd-board", test_part_of_amd_board);
    g_test_add_func("/settle/trays", test_trays);
    g_test_add_func("/settle/power-hosts", test_power_hosts);
    g_test_add_func("/settle/given-model-caps-pcie", test_given_model_caps_pcie);
    g_test_add_func("/settle/given-model-brings-its-board", test_given_model_brings_its_board);
    g_test_add_func("/settle/added-nodes", test_added_nodes);
    g_test_add_func("/settle/sharp-needs-infiniband", test_sharp_needs_infiniband);
    g_test_add_func("/settle/rails", test_rails);
    g_test_add_func("/settle/networks-need-nics", test_networks_need_nics);
    g_test_add_func("/settle/refusals", test_refusals);
    g_test_add_func("/settle/limits", test_limits);
    return g_test_run();
}
