/* Random NVLink meshes, against brute force and a linear program of the test's own. */
#include "collectives/arborescence.h"
#include "collectives/synth_verify.h"
#include "tests/support/system.h"
#include "topo/solver.h"

#include <math.h>
#include <string.h>

enum { MOST_GPUS = 9, LINKS_A_GPU = 6, MESHES = 48 };

static const double exactly = 1e-6;

static int gpus;
static int links[MOST_GPUS][MOST_GPUS];

static int links_between(int a, int b)
{
    return links[a][b];
}

/* A random tree, and then further links while ports are left. In every fourth, each pair gets one more. */
static void draw_mesh(guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    int ports[MOST_GPUS] = {0};

    gpus = g_rand_int_range(random, 3, MOST_GPUS + 1);
    memset(links, 0, sizeof links);
    for (int turn = 1; turn < 3 * gpus; turn++) {
        int a = turn < gpus ? turn : g_rand_int_range(random, 1, gpus);
        int b = g_rand_int_range(random, turn < gpus ? MAX(0, a - 3) : 0, a);
        if (MAX(ports[a], ports[b]) == LINKS_A_GPU)
            continue;
        links[b][a] = ++links[a][b];
        ports[a]++;
        ports[b]++;
    }
    for (int pair = 0; seed % 4 == 0 && pair < gpus * gpus; pair++)
        links[pair / gpus][pair % gpus] += pair / gpus != pair % gpus;
}

static double rate_between_parts(const int *parts)
{
    double rate = 0;

    for (int a = 0; a < gpus; a++)
        for (int b = 0; b < a; b++)
            rate += parts[a] != parts[b] ? links[a][b] * TEST_NVLINK : 0;
    return rate;
}

static double tightest_cut(bool in_shares)
{
    double least = HUGE_VAL;

    for (int set = 1; set < (1 << gpus) - 1; set++) {
        int parts[MOST_GPUS];
        for (int gpu = 0; gpu < gpus; gpu++)
            parts[gpu] = set >> gpu & 1;
        least =
            fmin(least, rate_between_parts(parts) * (in_shares ? (double)gpus / __builtin_popcount(set) : 1));
    }
    return least;
}

/* Tutte and Nash-Williams: spanning trees pack up to the least, over all partitions, of the capacity between
 * the parts over their number less one. */
static double tightest_partition(int *parts, int placed, int count)
{
    if (placed == gpus)
        return count > 1 ? rate_between_parts(parts) / (count - 1) : HUGE_VAL;

    double least = HUGE_VAL;
    for (parts[placed] = 0; parts[placed] <= count; parts[placed]++)
        least = fmin(least, tightest_partition(parts, placed + 1, MAX(count, parts[placed] + 1)));
    return least;
}

/* The textbook program: a flow on each link for each source. Column 1 is the rate from a GPU to each
 * receiver. */
static double best_flow(bool to_all)
{
    glp_prob *program = tp_problem_new();
    int pairs = gpus * gpus;
    int rows[MOST_GPUS * MOST_GPUS + 1];
    double values[MOST_GPUS * MOST_GPUS + 1];

    glp_add_rows(program, 2 * pairs);
    glp_add_cols(program, 1 + gpus * pairs);
    for (int pair = 0; pair < pairs; pair++) {
        int a = pair / gpus;
        int b = pair % gpus;
        glp_set_row_bnds(program, 1 + pair, a == b ? GLP_FR : GLP_FX, 0, 0);
        glp_set_row_bnds(program, 1 + pairs + pair, GLP_UP, 0, links[a][b]);
        rows[1 + pair] = 1 + pair;
        values[1 + pair] = to_all || b == (a + 1) % gpus ? -1 : 0;
        for (int source = 0; source < gpus && a != b; source++) {
            int column = 2 + source * pairs + pair;
            glp_set_col_bnds(program, column, GLP_LO, 0, 0);
            glp_set_mat_col(program, column, 3,
                            (int[]){0, 1 + source * gpus + a, 1 + source * gpus + b, 1 + pairs + pair},
                            (double[]){0, -1, 1, 1});
        }
    }
    glp_set_col_bnds(program, 1, GLP_LO, 0, 0);
    glp_set_mat_col(program, 1, pairs, rows, values);
    glp_set_obj_coef(program, 1, -1);
    glp_term_out(GLP_OFF);
    g_assert_cmpint(glp_simplex(program, NULL), ==, 0);

    double rate = -glp_get_obj_val(program) * TEST_NVLINK;
    glp_delete_prob(program);
    return rate;
}

typedef struct {
    tp_collective collective;
    double loads[MOST_GPUS][MOST_GPUS];
    double sent[MOST_GPUS];
    double total;
} tally;

static void tally_tree(const tp_tree *tree, void *context)
{
    tally *sum = context;
    int parents[MOST_GPUS] = {0};
    int reached = 1 << tree->root;

    for (const tp_tree_edge *edge = tree->edges; edge < tree->edges + tree->edge_count; edge++) {
        g_assert_true(reached >> edge->from & 1 && !(reached >> edge->to & 1));
        reached |= 1 << edge->to;
        parents[edge->to] = edge->from;
        for (int at = edge->to; at != tree->root;
             at = sum->collective == TP_ALLTOALL ? parents[at] : tree->root)
            sum->loads[parents[at]][at] += tree->rate;
        sum->loads[edge->to][edge->from] += sum->collective == TP_ALLREDUCE ? tree->rate : 0;
    }
    if (sum->collective == TP_SENDRECV)
        g_assert_true(reached >> (tree->root + 1) % gpus & 1);
    else
        g_assert_cmpint(reached, ==, (1 << gpus) - 1);
    sum->sent[tree->root] += tree->rate;
    sum->total += tree->rate;
}

static void assert_trees_carry(const tp_synthesis *synthesis, double rate)
{
    tp_collective collective = synthesis->collective;
    tally sum = {.collective = collective};

    assert_near(synthesis->rate, rate, exactly);
    tp_visit_trees(synthesis, tally_tree, &sum);
    for (int a = 0; a < gpus; a++)
        for (int b = 0; b < gpus; b++)
            g_assert_cmpfloat(sum.loads[a][b], <=, links[a][b] * TEST_NVLINK * (1 + exactly));

    if (collective == TP_ALLREDUCE || collective == TP_BROADCAST)
        assert_near(collective == TP_ALLREDUCE ? sum.total : sum.sent[0], rate, exactly);
    else
        for (int root = 0; root < gpus; root++)
            assert_near(sum.sent[root], collective == TP_SENDRECV ? rate : rate / gpus, exactly);
}

typedef tp_packing *search(const tp_task *task, tp_packing_goal goal);

/* Puts the trees of that search in place of those that were chosen. It knows only the cut. */
static void search_again(tp_synthesis *synthesis, search *pack)
{
    tp_forest *forest = synthesis->forest;
    tp_task task = {.wiring = forest->wiring, .collective = synthesis->collective};
    tp_error error;

    tp_packing_free(forest->packing);
    forest->packing = pack(&task, (tp_packing_goal){synthesis->cut.rate, 1e10, false, 1e10});
    g_assert_nonnull(forest->packing);
    g_assert_true(tp_verify_synthesis(synthesis, &error));
    synthesis->bound = forest->packing->bound;
}

/* Small meshes go to the simplex, so the search for large ones is tried as well. */
static void assert_attained(const test_system *system, tp_collective collective, double rate)
{
    tp_error error;
    g_autoptr(tp_synthesis) synthesis = tp_synthesize(system->job, collective, NULL, &error);

    assert_near(synthesis->bound, rate, exactly);
    assert_trees_carry(synthesis, rate);
    search_again(synthesis, tp_is_sends(collective) ? tp_pack_by_descent : tp_pack_mesh);
    assert_near(synthesis->bound, rate, exactly);
    assert_trees_carry(synthesis, rate);
}

static void test_meshes(void)
{
    for (guint32 seed = 0; seed < MESHES; seed++) {
        draw_mesh(seed);
        g_autofree char *matrix = test_matrix_of(gpus, links_between);
        g_autoptr(test_system) system = test_system_new(IDEAL(matrix, .system.gpu = "h100-sxm"));
        int parts[MOST_GPUS] = {0};

        g_test_message("seed %u", seed);
        assert_attained(system, TP_ALLGATHER, tightest_cut(true));
        assert_attained(system, TP_BROADCAST, tightest_cut(false));
        assert_attained(system, TP_ALLREDUCE, tightest_partition(parts, 0, 0));
        assert_attained(system, TP_ALLTOALL, gpus * best_flow(true));
        assert_attained(system, TP_SENDRECV, best_flow(false));
    }
}

static int hypercube(int a, int b)
{
    return __builtin_popcount(a ^ b) == 1;
}

/* Each of 64 GPUs has six links. An AllToAll's shares take 3 hops on average, and load all the links alike.
 */
static void test_hypercube(void)
{
    static const struct {
        tp_collective collective;
        double links;
    } optima[] = {
        {TP_ALLGATHER, 6 * 64 / 63.0}, {TP_ALLREDUCE, 3 * 64 / 63.0}, {TP_BROADCAST, 6}, {TP_ALLTOALL, 2}};
    g_autofree char *matrix = test_matrix_of(64, hypercube);
    g_autoptr(test_system) system = test_system_new(IDEAL(matrix, .system.gpu = "v100-sxm2"));

    for (size_t i = 0; i < G_N_ELEMENTS(optima); i++) {
        tp_error error;
        g_autoptr(tp_synthesis) synthesis = tp_synthesize(system->job, optima[i].collective, NULL, &error);

        assert_near(synthesis->rate, optima[i].links * TEST_NVLINK, exactly);
        g_assert_true(synthesis->optimal);
    }
}

enum { BOARDS = 3, ON_A_BOARD = 6 };

static int boards[BOARDS * ON_A_BOARD][BOARDS * ON_A_BOARD];

static int links_on_boards(int a, int b)
{
    return boards[MAX(a, b)][MIN(a, b)];
}

/* Uneven full meshes, in a ring by a few links each, so that cuts of many GPUs are tight or nearly so. */
static void draw_boards(guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);

    for (int a = 0; a < BOARDS * ON_A_BOARD; a++)
        for (int b = 0; b < a; b++)
            boards[a][b] = a / ON_A_BOARD == b / ON_A_BOARD ? g_rand_int_range(random, 1, 3) : 0;
    for (int turn = 0; turn < BOARDS * (1 + (int)seed % 6); turn++) {
        int a = turn % BOARDS * ON_A_BOARD + g_rand_int_range(random, 0, ON_A_BOARD);
        int b = (turn + 1) % BOARDS * ON_A_BOARD + g_rand_int_range(random, 0, ON_A_BOARD);
        boards[MAX(a, b)][MIN(a, b)]++;
    }
}

static void test_searches_agree(void)
{
    for (guint32 seed = 0; seed < 12; seed++) {
        draw_boards(seed);
        g_autofree char *matrix = test_matrix_of(BOARDS * ON_A_BOARD, links_on_boards);
        g_autoptr(test_system) system = test_system_new(IDEAL(matrix, .system.gpu = "h100-sxm"));

        for (tp_collective collective = 0; collective < TP_COLLECTIVES; collective++) {
            tp_error error;
            g_autoptr(tp_synthesis) synthesis = tp_synthesize(system->job, collective, NULL, &error);

            g_test_message("seed %u, %s", seed, tp_collective_name(collective));
            search_again(synthesis, tp_pack_by_columns);

            double rate = synthesis->rate;
            search_again(synthesis, tp_is_sends(collective) ? tp_pack_by_descent : tp_pack_mesh);
            assert_near(synthesis->rate, rate, exactly);
            assert_near(synthesis->bound, rate, exactly);
        }
    }
}

static int ring_of_64(int a, int b)
{
    return (a + 1) % 64 == b || (b + 1) % 64 == a;
}

/* Beside its own link, each GPU has the long way round, where every link carries 63 such flows. */
static void test_sendrecv_on_a_ring(void)
{
    g_autofree char *matrix = test_matrix_of(64, ring_of_64);
    g_autoptr(test_system) system = test_system_new(IDEAL(matrix, .system.gpu = "v100-sxm2"));
    tp_error error;
    g_autoptr(tp_synthesis) synthesis = tp_synthesize(system->job, TP_SENDRECV, NULL, &error);

    assert_near(synthesis->rate, TEST_NVLINK * 64 / 63, exactly);
    g_assert_true(synthesis->optimal);
}

static int full_mesh(int a, int b)
{
    return a != b;
}

/* Beside its own link, each GPU has 14 ways through another, and each link of those serves two GPUs. */
static void test_sendrecv_on_a_full_mesh(void)
{
    g_autofree char *matrix = test_matrix_of(16, full_mesh);
    g_autoptr(test_system) system = test_system_new(IDEAL(matrix, .system.gpu = "h100-sxm"));
    tp_error error;
    g_autoptr(tp_synthesis) synthesis =
        tp_synthesize(system->job, TP_SENDRECV, &(tp_synthesis_options){.effort = 10}, &error);

    assert_near(synthesis->rate, 8 * TEST_NVLINK, exactly);
    g_assert_true(synthesis->optimal);
}

static int full_mesh_but_one(int a, int b)
{
    return a != b && a + b != 1;
}

/* GPU 0 gets 63 shares over 62 links, so whole trees fit only at 62 for each root. */
static void test_regrafting_many_trees(void)
{
    g_autofree char *matrix = test_matrix_of(64, full_mesh_but_one);
    g_autoptr(test_system) system = test_system_new(IDEAL(matrix, .system.gpu = "h100-sxm"));
    tp_error error;
    g_autoptr(tp_synthesis) synthesis = tp_synthesize(system->job, TP_ALLGATHER, NULL, &error);

    search_again(synthesis, tp_pack_mesh);
    assert_near(synthesis->rate, 64 * 62 * TEST_NVLINK / 63, exactly);
}

enum { POINTS = 6 };

/* Point 0 is the root. */
static double arborescence_cost(const double *costs, const int *parents)
{
    double cost = 0;

    for (int point = 1; point < POINTS; point++) {
        int at = point;
        for (int step = 0; step < POINTS && at != 0; step++)
            at = parents[at];
        cost += at == 0 ? costs[point * POINTS + parents[point]] : HUGE_VAL;
    }
    return cost;
}

static double cheapest_by_trial(const double *costs, int *parents, int point)
{
    if (point == POINTS)
        return arborescence_cost(costs, parents);

    double least = HUGE_VAL;
    for (parents[point] = 0; parents[point] < POINTS; parents[point]++)
        least = fmin(least, cheapest_by_trial(costs, parents, point + 1));
    return least;
}

static void test_arborescence(void)
{
    static const tp_presence presence[POINTS] = {TP_REACHED, TP_WANTED, TP_WANTED,
                                                 TP_WANTED,  TP_WANTED, TP_WANTED};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int trial = 0; trial < 200; trial++) {
        double costs[POINTS * POINTS];
        int parents[POINTS] = {0};
        for (int i = 0; i < POINTS * POINTS; i++)
            costs[i] = g_rand_int_range(random, 1, i % POINTS ? 10 : 40);

        double least = cheapest_by_trial(costs, parents, 1);
        tp_cheapest_arborescence(POINTS, costs, presence, parents);
        g_assert_cmpfloat(arborescence_cost(costs, parents), ==, least);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/synth/meshes", test_meshes);
    g_test_add_func("/synth/hypercube", test_hypercube);
    g_test_add_func("/synth/searches-agree", test_searches_agree);
    g_test_add_func("/synth/sendrecv-on-a-ring", test_sendrecv_on_a_ring);
    g_test_add_func("/synth/sendrecv-on-a-full-mesh", test_sendrecv_on_a_full_mesh);
    g_test_add_func("/synth/regrafting-many-trees", test_regrafting_many_trees);
    g_test_add_func("/synth/arborescence", test_arborescence);
    return g_test_run();
}
