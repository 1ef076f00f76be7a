#include "collectives/synth_program.h"

#include <math.h>

enum { TIME_COLUMN = 1, TREES_KEPT_A_ROW = 3, FEWEST_PIVOTS = 50, MOST_PIVOTS = 400 };

static const double first_solution_work = 1e10; /* without which there is no schedule at all */

tp_program *tp_program_new(const tp_task *task, double bound)
{
    int links = tp_wiring_link_count(task->wiring);
    tp_program *program = g_new(tp_program, 1);

    *program = (tp_program){
        .task = task,
        .links = links,
        .demands = task->collective == TP_ALLREDUCE ? 1 : tp_task_roots(task),
        .demand_of = g_new0(int, task->wiring->vertices->len),
        .rows = g_new0(int, links),
        .slowness = tp_task_slowness(task, bound),
        .duals = g_new0(double, links),
        .busy = g_new0(double, links),
        .column = g_new(tp_entry, links),
        .places = g_new0(int, links),
        .sketches = g_ptr_array_new_with_free_func((GDestroyNotify)tp_sketch_free),
        .lp = tp_problem_new(),
    };
    glp_add_cols(program->lp, 1);
    glp_set_col_bnds(program->lp, TIME_COLUMN, GLP_LO, 1, 0);
    glp_set_obj_coef(program->lp, TIME_COLUMN, 1);
    glp_add_rows(program->lp, program->demands);
    for (int i = 0; i < tp_task_roots(task); i++) {
        int row = task->collective == TP_ALLREDUCE ? 1 : 1 + i;
        program->demand_of[tp_wiring_root(task->wiring, i)] = row;
        glp_set_row_bnds(program->lp, row, GLP_FX, 1, 1);
    }
    return program;
}

void tp_program_free(tp_program *program)
{
    g_free(program->demand_of);
    g_free(program->rows);
    g_free(program->slowness);
    g_free(program->duals);
    g_free(program->busy);
    g_free(program->column);
    g_free(program->places);
    g_ptr_array_unref(program->sketches);
    glp_delete_prob(program->lp);
    g_free(program);
}

static void weigh_hop(tp_program *program, const tp_sketch *tree, const tp_hop *hop, double copies)
{
    copies *= tp_task_senders(program->task, tree->root);
    for (int step = 0; step < hop->arc_count; step++) {
        int link =
            tp_task_limiting_link(program->task, tp_hop_arc(program->task->wiring, tree, hop, step)->link);
        int *place = &program->places[link];
        if (program->slowness[link] == 0)
            continue;

        if (*place >= program->entries || program->column[*place].link != link) {
            *place = program->entries++;
            program->column[*place] = (tp_entry){link, 0};
        }
        program->column[*place].time += copies * program->slowness[link];
    }
}

void tp_program_weigh_tree(tp_program *program, const tp_sketch *tree)
{
    program->entries = 0;
    for (int i = 0; i < tree->hop_count; i++)
        weigh_hop(program, tree, &tree->hops[i], tree->hops[i].copies);
}

void tp_program_weigh_change(tp_program *program, const tp_sketch *tree, const tp_hop *from, const tp_hop *to)
{
    program->entries = 0;
    weigh_hop(program, tree, to, to->copies);
    if (from)
        weigh_hop(program, tree, from, -from->copies);
}

double tp_program_cost(const tp_program *program, const double *prices)
{
    double cost = 0;

    for (const tp_entry *entry = program->column; entry < program->column + program->entries; entry++)
        cost += prices[entry->link] * entry->time;
    return cost;
}

/* Convex, so that two middling trees beat a shallow one and a deep one. */
static double depth_penalty(const tp_program *program, const tp_sketch *sketch)
{
    return program->by_depth ? pow(sketch->depth, 3) : 0;
}

static bool gains(const tp_program *program, int row, double penalty)
{
    double gain = glp_get_row_dual(program->lp, row) - tp_program_cost(program, program->duals) - penalty;

    return gain > (program->by_depth ? 1e-3 : TP_PROGRAM_TOLERANCE * program->time);
}

bool tp_program_would_gain(const tp_program *program, const tp_sketch *tree)
{
    return gains(program, program->demand_of[tree->root], depth_penalty(program, tree));
}

/* Returns the row, which is made at its first use: its sum is at most the value of column `limit`. */
static int ensure_row(tp_program *program, int *row, int limit)
{
    if (!*row) {
        *row = glp_add_rows(program->lp, 1);
        glp_set_row_bnds(program->lp, *row, GLP_UP, 0, 0);
        glp_set_mat_row(program->lp, *row, 1, (int[]){0, limit}, (double[]){0, -1});
    }
    return *row;
}

/* Adds the column in hand, with a 1 in `row`, and returns its number. */
static int add_column(tp_program *program, int row)
{
    int count = program->entries + 1;
    g_autofree int *rows = g_new(int, count + 1);
    g_autofree double *values = g_new(double, count + 1);

    for (int i = 1; i < count; i++) {
        rows[i] = ensure_row(program, &program->rows[program->column[i - 1].link], TIME_COLUMN);
        values[i] = program->column[i - 1].time;
    }
    rows[count] = row;
    values[count] = 1;

    int column = glp_add_cols(program->lp, 1);
    glp_set_col_bnds(program->lp, column, GLP_LO, 0, 0);
    glp_set_mat_col(program->lp, column, count, rows, values);
    return column;
}

void tp_program_add_tree(tp_program *program, tp_sketch *tree)
{
    tree->column = add_column(program, program->demand_of[tree->root]);
    glp_set_obj_coef(program->lp, tree->column, depth_penalty(program, tree));
    g_ptr_array_add(program->sketches, tree);
}

bool tp_program_add_detour(tp_program *program, tp_sketch *tree)
{
    tp_detour *detour = &tree->detours[tree->detour_count - 1];
    tp_stop *stop = &tree->stops[detour->hop.to];

    tp_program_weigh_change(program, tree, &tree->hops[stop->hop], &detour->hop);
    detour->column = add_column(program, ensure_row(program, &stop->row, tree->column));
    return gains(program, stop->row, 0);
}

static tp_sketch *tree_at(const tp_program *program, guint index)
{
    return program->sketches->pdata[index];
}

/* Unused trees slow every pivot. The oldest go, of those that the dual speaks against. A program with
 * detours has few trees, and keeps them. */
static void drop_stale_trees(tp_program *program)
{
    int excess = (int)program->sketches->len - TREES_KEPT_A_ROW * glp_get_num_rows(program->lp);
    g_autofree int *dropped = g_new(int, program->sketches->len + 1);
    bool has_detours = glp_get_num_cols(program->lp) > TIME_COLUMN + (int)program->sketches->len;
    int count = 0;

    for (guint i = 0; !has_detours && i < program->sketches->len;) {
        tp_sketch *tree = tree_at(program, i);
        if (count < 2 * excess && glp_get_col_dual(program->lp, tree->column) > 100 * TP_PROGRAM_TOLERANCE) {
            dropped[++count] = tree->column;
            g_ptr_array_remove_index(program->sketches, i);
        } else {
            tree->column -= count;
            i++;
        }
    }
    if (count)
        glp_del_cols(program->lp, count, dropped);
}

/* Only an optimum's duals are worth having. */
static void read_solution(tp_program *program, bool optimal)
{
    program->time = glp_get_col_prim(program->lp, TIME_COLUMN);
    for (int link = 0; optimal && link < program->links; link++) {
        int row = program->rows[link];
        program->duals[link] = row ? fmax(0, -glp_get_row_dual(program->lp, row)) : 0;
        program->busy[link] = row ? program->time + glp_get_row_prim(program->lp, row) : 0;
    }
    for (guint i = 0; i < program->sketches->len; i++) {
        tp_sketch *tree = tree_at(program, i);
        tree->share = glp_get_col_prim(program->lp, tree->column);
        for (int k = 0; k < tree->detour_count; k++)
            tree->detours[k].share = glp_get_col_prim(program->lp, tree->detours[k].column);
    }
}

/* The trees in the basis are its dense part. An All-Reduce's all share their rows, and are slow to factorise.
 */
static double work_of_a_pivot(const tp_program *program)
{
    double trees = 0;

    for (guint i = 0; i < program->sketches->len; i++)
        trees += glp_get_col_stat(program->lp, tree_at(program, i)->column) == GLP_BS;
    return 20.0 * (glp_get_num_rows(program->lp) + glp_get_num_cols(program->lp)) +
           glp_get_num_nz(program->lp) + 3 * pow(trees, 2) +
           (program->task->collective == TP_ALLREDUCE ? pow(trees, 3) / 40 : 0);
}

/* A few hundred pivots, so that the work can be checked in between. Returns GLPK's code. */
static int pivot(tp_program *program, double most_work)
{
    int before = glp_get_it_cnt(program->lp);
    double affordable = (most_work - program->work) / work_of_a_pivot(program);
    glp_smcp parameters;

    glp_init_smcp(&parameters);
    parameters.msg_lev = GLP_MSG_OFF;
    parameters.tol_bnd = parameters.tol_dj = TP_PROGRAM_TOLERANCE / 10;
    parameters.it_lim = (int)CLAMP(affordable, FEWEST_PIVOTS, MOST_PIVOTS);

    int failure = glp_simplex(program->lp, &parameters);
    program->work += (glp_get_it_cnt(program->lp) - before + 20) * work_of_a_pivot(program);
    return failure;
}

static bool has_solution(const tp_program *program)
{
    return program->time > 0 || glp_get_prim_stat(program->lp) == GLP_FEAS;
}

bool tp_program_solve(tp_program *program, double most_work)
{
    int failure = 0;

    glp_set_it_cnt(program->lp, 0);
    do
        failure = pivot(program, most_work);
    while (failure == GLP_EITLIM &&
           program->work < (has_solution(program) ? most_work : first_solution_work));

    if ((failure && failure != GLP_EITLIM) || glp_get_prim_stat(program->lp) != GLP_FEAS)
        return false;
    read_solution(program, !failure);
    drop_stale_trees(program);
    return glp_get_it_cnt(program->lp) > 0;
}

/* A little slack in the time keeps the simplex from stalling. */
void tp_program_turn_to_depth(tp_program *program)
{
    program->by_depth = true;
    glp_set_obj_coef(program->lp, TIME_COLUMN, 0);
    glp_set_col_bnds(program->lp, TIME_COLUMN, GLP_UP, 0, program->time * (1 + TP_PROGRAM_TOLERANCE));
    for (guint i = 0; i < program->sketches->len; i++)
        glp_set_obj_coef(program->lp, tree_at(program, i)->column,
                         depth_penalty(program, tree_at(program, i)));
}
