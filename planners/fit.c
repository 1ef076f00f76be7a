/* Robust least squares on the logarithms of times and constants, by Levenberg-Marquardt steps with
 * reweighting. */
#include "planners/fit.h"

#include "topo/constants.h"
#include "topo/igraph_lock.h"

#include <math.h>
#include <string.h>

const char *const tp_collective_kinds[] = {"links",     "pcie",    "cpus",     "architectures",
                                           "protocols", "kernels", "networks", NULL};
const char *const tp_training_kinds[] = {"training", NULL};
const char *const tp_llm_kinds[] = {"compute", "transformers", NULL};

enum { MOST_ROUNDS = 14, MOST_REWEIGHTINGS = 10, DAMPINGS = 5 };

/* Errors beyond a scale pull less and less, so that one odd system cannot bend a constant. The scale narrows
 * in stages, since a narrow one alone would settle on whatever lies nearest. */
static const double outlier_scales[] = {0.3, 0.12, 0.05};

/* A constant may move by this factor's logarithm for the price of one system that is that scale off. */
static const double prior_width = 1;

static const double probe_step = 0.02;
static const double settled_step = 1e-4; /* a reweighting that moves no constant by more is the last */
static const double least_damping = 0.02;
static const double least_progress = 2e-4; /* of a step, as a share of the loss */

/* A probe that makes NCCL choose otherwise jumps. That is no slope, and counts as none. */
static const double steepest_slope = 1.5;

struct tp_fit {
    const tp_catalog *start;
    const tp_experiment *experiments;
    int experiment_count;
    GPtrArray *constants; /* tp_constant */
    int count;
    int points;
    int *first_point; /* by experiment, and one more */
    double scale;
    double *priors; /* by constant: logarithms */
    double *values;
    double *slopes; /* by point and constant: of the logarithm of the prediction */
    bool *depends;  /* by constant and experiment */
};

static double *plain_values(const tp_fit *fit, const double *values)
{
    double *plain = g_new(double, fit->count + 1);

    for (int i = 0; i < fit->count; i++)
        plain[i] = exp(values[i]);
    return plain;
}

/* The logarithm of predicted over measured, for the experiments that `wanted` marks, or all. */
static void find_errors(const tp_fit *fit, const double *values, const bool *wanted, double *errors)
{
    g_autofree double *plain = plain_values(fit, values);
    tp_variation variation = {fit->constants, plain};
    g_autoptr(tp_catalog) catalog = tp_catalog_varied(fit->start, &variation);

    for (int index = 0; index < fit->experiment_count; index++) {
        const tp_experiment *experiment = &fit->experiments[index];
        double *own = &errors[fit->first_point[index]];
        if (wanted && !wanted[index])
            continue;

        bool answered = experiment->predict(catalog, experiment->context, own);
        for (int i = 0; i < experiment->count; i++)
            own[i] = answered && own[i] > 0 ? log(own[i] / experiment->measured[i]) : 0;
    }
}

static bool is_felt(const tp_fit *fit, int constant)
{
    return memchr(&fit->depends[constant * fit->experiment_count], true, fit->experiment_count);
}

/* Whether a constant that no experiment has felt so far is felt now. One probe moves them all. */
static bool any_newly_felt(const tp_fit *fit, const double *errors)
{
    g_autofree double *values = g_memdup2(fit->values, (fit->count + 1) * sizeof *values);
    g_autofree double *probed = g_new0(double, fit->points);

    for (int constant = 0; constant < fit->count; constant++)
        values[constant] -= is_felt(fit, constant) ? 0 : probe_step;
    find_errors(fit, values, NULL, probed);
    for (int point = 0; point < fit->points; point++)
        if (probed[point] != errors[point])
            return true;
    return false;
}

static void find_slopes(tp_fit *fit, const double *errors, bool everywhere)
{
    g_autofree double *probed = g_new(double, fit->points);
    bool try_unfelt = everywhere && any_newly_felt(fit, errors);

    for (int constant = 0; constant < fit->count; constant++) {
        bool *depends = &fit->depends[constant * fit->experiment_count];
        if (!try_unfelt && !is_felt(fit, constant))
            continue;

        double value = fit->values[constant];
        memcpy(probed, errors, fit->points * sizeof *probed);
        fit->values[constant] = value - probe_step;
        find_errors(fit, fit->values, everywhere ? NULL : depends, probed);
        fit->values[constant] = value; /* exactly, or the next probes would all find a slope */

        for (int index = 0; index < fit->experiment_count; index++) {
            for (int point = fit->first_point[index]; point < fit->first_point[index + 1]; point++) {
                double slope = (errors[point] - probed[point]) / probe_step;
                fit->slopes[(size_t)point * fit->count + constant] = fabs(slope) < steepest_slope ? slope : 0;
                depends[index] |= slope != 0;
            }
        }
    }
}

/* Each system with enough points weighs 1; one that is left out weighs nothing. */
static double *weigh_points(const tp_fit *fit, const char *left_out)
{
    double *weights = g_new0(double, fit->points);

    for (int index = 0; index < fit->experiment_count; index++) {
        const char *system = fit->experiments[index].system;
        int points = 0;
        for (int other = 0; other < fit->experiment_count; other++)
            points += g_str_equal(fit->experiments[other].system, system) ? fit->experiments[other].count : 0;
        points = MAX(points, fit->experiments[index].full_count);
        for (int point = fit->first_point[index]; point < fit->first_point[index + 1]; point++)
            weights[point] = g_strcmp0(system, left_out) == 0 ? 0 : 1.0 / points;
    }
    return weights;
}

static double loss(const tp_fit *fit, const double *values, const double *errors, const double *weights)
{
    double total = 0;

    for (int point = 0; point < fit->points; point++)
        total += weights[point] * log1p(pow(errors[point] / fit->scale, 2));
    for (int i = 0; i < fit->count; i++)
        total += pow((values[i] - fit->priors[i]) / prior_width, 2);
    return total;
}

/* The error of a point after a step, if the slopes hold. */
static double error_after(const tp_fit *fit, int point, double error, const double *step)
{
    const double *slopes = &fit->slopes[(size_t)point * fit->count];

    for (int i = 0; i < fit->count; i++)
        error += slopes[i] * step[i];
    return error;
}

/* Over the constants that some experiment feels; the others rest at their starting values. */
typedef struct {
    int count;
    int *constants;
    igraph_matrix_t normal;
    igraph_matrix_t right;
} equations;

static void add_point(const tp_fit *fit, int point, double error, double weight, const double *step,
                      equations *system)
{
    const double *slopes = &fit->slopes[(size_t)point * fit->count];
    double expected = error_after(fit, point, error, step);

    weight /= fit->scale * fit->scale + expected * expected;
    for (int row = 0; row < system->count; row++) {
        double pull = weight * slopes[system->constants[row]];
        for (int other = 0; other < system->count && pull != 0; other++)
            MATRIX(system->normal, other, row) += pull * slopes[system->constants[other]];
        MATRIX(system->right, row, 0) -= pull * error;
    }
}

static double upper_bound(const tp_fit *fit, int constant)
{
    return log(((tp_constant *)fit->constants->pdata[constant])->most);
}

/* Makes the solution the step, as far as the bounds allow. Returns the most that it differs from the last. */
static double take_solution(const tp_fit *fit, const equations *solved, bool *held, double *step)
{
    double moved = 0;

    for (int row = 0; row < solved->count; row++) {
        int i = solved->constants[row];
        double wanted = MATRIX(solved->right, row, 0);
        double room = upper_bound(fit, i) - fit->values[i];

        moved = MAX(moved, fabs(wanted - step[i]));
        held[i] |= wanted > room;
        step[i] = MIN(wanted, room);
    }
    return moved;
}

/* The step that is best if the slopes hold, kept short by `damping`. A constant at its bound is held there.
 */
static void find_step(const tp_fit *fit, const double *errors, const double *weights, double damping,
                      double *step)
{
    static const double holding = 1e6;
    const double *values = fit->values;
    g_autofree bool *held = g_new0(bool, fit->count + 1);
    g_autofree int *felt = g_new(int, fit->count + 1);
    equations system = {.constants = felt};
    double moved = HUGE_VAL;
    int singular = 0;

    for (int i = 0; i < fit->count; i++)
        if (is_felt(fit, i))
            felt[system.count++] = i;
    igraph_matrix_init(&system.normal, system.count, system.count);
    igraph_matrix_init(&system.right, system.count, 1);
    for (int round = 0; round < MOST_REWEIGHTINGS && system.count && moved > settled_step; round++) {
        igraph_matrix_null(&system.normal);
        for (int row = 0; row < system.count; row++) {
            int i = felt[row];
            double hold = held[i] ? holding : 0;
            MATRIX(system.normal, row, row) = 1 / (prior_width * prior_width) + hold;
            MATRIX(system.right, row, 0) = (fit->priors[i] - values[i]) / (prior_width * prior_width) +
                                           hold * (upper_bound(fit, i) - values[i]);
        }
        for (int point = 0; point < fit->points; point++)
            add_point(fit, point, errors[point], weights[point], step, &system);
        for (int row = 0; row < system.count; row++)
            MATRIX(system.normal, row, row) *= held[felt[row]] ? 1 : 1 + damping;

        TP_LOCK_IGRAPH();
        igraph_lapack_dgesv(&system.normal, NULL, &system.right, &singular);
        moved = take_solution(fit, &system, held, step);
    }
    igraph_matrix_destroy(&system.normal);
    igraph_matrix_destroy(&system.right);
}

/* Moves the values and their `errors` by the least damped step that lowers the loss; false when none does.
 * A step is not predicted when even the slopes promise too little. */
static bool descend(tp_fit *fit, double *errors, const double *weights)
{
    g_autofree double *tried = g_new(double, fit->count + 1);
    g_autofree double *tried_errors = g_new0(double, fit->points);
    double goal = loss(fit, fit->values, errors, weights) * (1 - least_progress);

    for (int attempt = 0; attempt < DAMPINGS; attempt++) {
        g_autofree double *step = g_new0(double, fit->count + 1);
        find_step(fit, errors, weights, least_damping * pow(5, attempt), step);
        for (int i = 0; i < fit->count; i++)
            tried[i] = fit->values[i] + step[i];
        for (int point = 0; point < fit->points; point++)
            tried_errors[point] = error_after(fit, point, errors[point], step);
        if (loss(fit, tried, tried_errors, weights) >= goal)
            continue;

        find_errors(fit, tried, NULL, tried_errors);
        if (loss(fit, tried, tried_errors, weights) < goal) {
            memcpy(fit->values, tried, fit->count * sizeof *tried);
            memcpy(errors, tried_errors, fit->points * sizeof *errors);
            return true;
        }
    }
    return false;
}

/* With a system left out, the slopes that the fit has are used, and none is probed. */
static void minimise(tp_fit *fit, const char *left_out)
{
    g_autofree double *weights = weigh_points(fit, left_out);
    g_autofree double *errors = g_new0(double, fit->points);

    find_errors(fit, fit->values, NULL, errors);
    for (size_t stage = 0; stage < G_N_ELEMENTS(outlier_scales); stage++) {
        bool improved = true;
        fit->scale = outlier_scales[stage];
        for (int round = 0; round < MOST_ROUNDS && improved; round++) {
            if (!left_out)
                find_slopes(fit, errors, round == 0);
            improved = descend(fit, errors, weights);
        }
    }
}

static tp_fit *new_fit(const tp_catalog *start, GPtrArray *constants, const tp_experiment *experiments,
                       int count)
{
    tp_fit *fit = g_new(tp_fit, 1);

    *fit = (tp_fit){start, experiments, count, .constants = constants, .first_point = g_new0(int, count + 1)};
    fit->count = (int)fit->constants->len;
    for (int index = 0; index < count; index++)
        fit->first_point[index + 1] = fit->points += experiments[index].count;

    fit->priors = g_new(double, fit->count + 1);
    for (int i = 0; i < fit->count; i++)
        fit->priors[i] = log(((tp_constant *)fit->constants->pdata[i])->value);
    fit->values = g_memdup2(fit->priors, (fit->count + 1) * sizeof(double));
    fit->slopes = g_new0(double, (size_t)fit->points * fit->count + 1);
    fit->depends = g_new0(bool, (size_t)count * fit->count + 1);
    return fit;
}

tp_fit *tp_fit_constants(const tp_catalog *start, GPtrArray *constants, const tp_experiment *experiments,
                         int count)
{
    tp_fit *fit = new_fit(start, constants, experiments, count);

    minimise(fit, NULL);
    return fit;
}

void tp_fit_free(tp_fit *fit)
{
    if (!fit)
        return;
    g_ptr_array_unref(fit->constants);
    g_free(fit->first_point);
    g_free(fit->priors);
    g_free(fit->values);
    g_free(fit->slopes);
    g_free(fit->depends);
    g_free(fit);
}

tp_catalog *tp_fit_catalog(const tp_fit *fit)
{
    g_autofree double *plain = plain_values(fit, fit->values);

    return tp_catalog_with(fit->start, fit->constants, plain);
}

/* The refit starts over from the starting values. Of the whole fit it borrows only the slopes, which steer
 * its steps, while the other systems' errors alone decide whether a step is taken. */
tp_catalog *tp_fit_catalog_without(const tp_fit *fit, const char *system)
{
    g_autofree double *values = g_memdup2(fit->priors, (fit->count + 1) * sizeof(double));
    tp_fit refit = *fit;

    refit.values = values;
    minimise(&refit, system);
    return tp_fit_catalog(&refit);
}

char *tp_fit_overlay(const tp_fit *fit)
{
    g_autoptr(GPtrArray) felt = g_ptr_array_new();
    g_autofree double *values = g_new(double, fit->count + 1);

    for (int i = 0; i < fit->count; i++) {
        values[felt->len] = exp(fit->values[i]);
        if (is_felt(fit, i))
            g_ptr_array_add(felt, fit->constants->pdata[i]);
    }
    return tp_overlay_text(felt, values);
}
