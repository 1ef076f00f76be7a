#include "planners/llm_kernels.h"

#include <math.h>

/* Against the forward pass: the backward one reads the saved input too, and flash attention's has five
 * products for two. */
static const double backward_traffic = 1.5;
static const double backward_attention = 2.5;

static double sustained(const tp_llm_run *run, tp_precision precision, double efficiency)
{
    return fmax(tp_tensor_flops(&run->gpu, precision) * efficiency,
                run->gpu.fp32_flops * run->constants->fp32_efficiency);
}

/* FP8 is for the layers' matrices alone. */
static tp_precision wide_precision(const tp_llm_run *run)
{
    return MIN(run->precision, TP_BF16);
}

static double wide_rate(const tp_llm_run *run)
{
    return sustained(run, wide_precision(run), run->compute->matrix_efficiency);
}

double tp_peak_rate(const tp_llm_run *run)
{
    return fmax(tp_tensor_flops(&run->gpu, run->precision), run->gpu.fp32_flops);
}

double tp_matrix_rate(const tp_llm_run *run)
{
    return run->precision == TP_FP8
               ? sustained(run, TP_FP8, run->compute->matrix_efficiency * run->constants->fp8_efficiency)
               : wide_rate(run);
}

double tp_traffic_seconds(const tp_llm_run *run, double bytes)
{
    return bytes / (run->gpu.memory_rate * run->constants->memory_efficiency);
}

/* The longer of two things that go on at once, and a little more where they are close. */
static double together(double a, double b)
{
    return sqrt(sqrt(a * a * a * a + b * b * b * b));
}

/* A kernel that computes `outputs` numbers, each a sum over `depth`, and moves `bytes`. */
static double product_seconds(const tp_llm_run *run, double rate, double outputs, double depth, double bytes)
{
    double flops = 2 * outputs * (depth + run->constants->ramp_depth);

    return run->constants->kernel_seconds + together(flops / rate, tp_traffic_seconds(run, bytes));
}

/* `copies` of a matrix, each with `rows` tokens. Going backward, one product gives the input's gradient, and
 * one adds to the matrix's. */
static tp_passes matrix_passes(const tp_llm_run *run, const tp_matrix *matrix, double copies, double rows,
                               double rate, double weight_width)
{
    double inputs = copies * rows * matrix->inputs;
    double outputs = copies * rows * matrix->outputs;
    double weights = copies * matrix->inputs * matrix->outputs;
    double activations = (inputs + outputs) * run->width;
    double bytes = activations + weights * weight_width;
    double ramp = matrix->kind == TP_MATRIX_ROUTED ? run->compute->grouped_depth : 0;
    tp_passes passes = {.forward = product_seconds(run, rate, outputs, matrix->inputs + ramp, bytes)};

    if (!run->serving)
        passes.backward =
            product_seconds(run, rate, inputs, matrix->outputs + ramp, bytes) +
            product_seconds(run, rate, weights, rows + ramp, activations + 2 * weights * run->gradient_width);
    return passes;
}

static void add_traffic(tp_passes *passes, const tp_llm_run *run, double numbers, double kernels)
{
    double seconds = tp_traffic_seconds(run, numbers * run->width) + kernels * run->constants->kernel_seconds;

    passes->forward += seconds;
    passes->backward += backward_traffic * seconds;
}

/* The experts of a GPU that get some of the tokens, when each token picks its own at random. */
static double busy_experts(const tp_llm_model *model, int ep, double routed)
{
    double passed_over = pow(1 - (double)model->active_experts / model->experts, routed);

    return fmax(1, (1 - passed_over) * model->experts / ep);
}

tp_passes tp_layer_passes(const tp_llm_run *run, const tp_llm_layout *layout, double tokens, double routed)
{
    const tp_llm_model *model = &run->model;
    const tp_llm_constants *constants = run->constants;
    tp_layer_widths widths = tp_widths_of(model, layout->tp);
    double own_tokens = tp_splits_sequence(run, layout) ? tokens / layout->tp : tokens;
    double visits = routed * model->active_experts / layout->ep;
    double rate = tp_matrix_rate(run);
    double cast = 0;
    tp_matrix matrices[TP_MOST_MATRICES];
    int count = tp_layer_matrices(model, layout->tp, layout->ep, matrices);
    tp_passes passes = {0};

    for (const tp_matrix *matrix = matrices; matrix < matrices + count; matrix++) {
        double copies = matrix->kind == TP_MATRIX_ROUTED ? busy_experts(model, layout->ep, routed) : 1;
        double rows = (double[]){tokens, own_tokens, visits / copies}[matrix->kind];
        tp_passes own = matrix_passes(run, matrix, copies, rows, rate,
                                      matrix->attends ? run->attention_width : run->weight_width);
        passes.forward += matrix->share * own.forward;
        passes.backward += matrix->share * own.backward;
        cast += run->precision == TP_FP8 ? matrix->share * copies * rows * matrix->inputs : 0;
    }

    double inner = widths.queries + widths.keys_and_values + (1 + model->gated) * widths.feed_forward;
    add_traffic(&passes, run,
                constants->hidden_passes * own_tokens * model->hidden +
                    constants->inner_passes * tokens * inner +
                    constants->routing_passes * tp_expert_share(model) * visits * model->hidden +
                    constants->cast_passes * cast,
                constants->other_kernels * (1 + tp_expert_share(model)));
    return passes;
}

/* It writes all the scores to memory, those that the mask hides too. */
static tp_passes plain_attention(const tp_llm_run *run, double heads, double queries, double length)
{
    const tp_llm_model *model = &run->model;
    double scores = heads * queries * length;
    double bytes = scores * run->width;
    double rate = wide_rate(run);
    double products = product_seconds(run, rate, scores, model->head_size, bytes) +
                      product_seconds(run, rate, heads * queries * tp_value_size(model), length, bytes);
    tp_passes passes = {products, 2 * products};

    add_traffic(&passes, run, run->constants->score_passes * scores, 0);
    return passes;
}

static double flash_efficiency(const tp_llm_run *run)
{
    const tp_compute *compute = run->compute;

    if (run->given.attention == TP_ATTENTION_FLASH2 && compute->flash2_attention_efficiency > 0)
        return compute->flash2_attention_efficiency;
    return run->early_attention ? compute->early_attention_efficiency : compute->tuned_attention_efficiency;
}

static double flash_seconds(const tp_llm_run *run, double queries, double depth, double visible)
{
    return 2 * queries * (depth + 2 * run->constants->softmax_depth) * visible /
           sustained(run, wide_precision(run), flash_efficiency(run));
}

tp_passes tp_attention_passes(const tp_llm_run *run, const tp_llm_layout *layout, double sequences,
                              double length)
{
    double queries = sequences * length / layout->cp;
    if (!run->flash)
        return plain_attention(run, (double)run->model.heads / layout->tp, queries, length);

    tp_mixer mixers[TP_MOST_MIXERS];
    int count = tp_layer_mixers(&run->model, layout->tp, mixers);
    double forward = 0;
    for (const tp_mixer *mixer = mixers; mixer < mixers + count; mixer++) {
        /* Context parallelism starts a kernel for each GPU's keys. */
        double visible = tp_mean_visible_tokens(mixer, length) + layout->cp * run->constants->ramp_tokens;
        forward += mixer->share *
                   flash_seconds(run, mixer->heads * queries, mixer->head_size + mixer->value_size, visible);
    }
    return (tp_passes){forward, backward_attention * forward};
}

/* Latent attention works on the short vectors as they are, and a linear state is written back. */
double tp_decode_attention_seconds(const tp_llm_run *run, const tp_llm_layout *layout, double requests,
                                   double context)
{
    tp_mixer mixers[TP_MOST_MIXERS];
    int count = tp_layer_mixers(&run->model, layout->tp, mixers);
    double seconds = 0;

    for (const tp_mixer *mixer = mixers; mixer < mixers + count; mixer++) {
        double visible = fmin(context, mixer->reach);
        double depth = mixer->kind == TP_MIXER_LATENT ? mixer->cached + run->model.kv_rank
                                                      : mixer->head_size + mixer->value_size;
        double bytes =
            tp_cache_bytes(mixer, visible, run->cache_width) * (1 + (mixer->kind == TP_MIXER_LINEAR));
        seconds += mixer->share * together(flash_seconds(run, requests * mixer->heads, depth, visible),
                                           tp_traffic_seconds(run, requests * bytes));
    }
    return seconds;
}

tp_passes tp_output_passes(const tp_llm_run *run, const tp_llm_layout *layout, double tokens)
{
    tp_matrix output = {TP_MATRIX_SPLIT, run->model.hidden, (double)run->model.vocabulary / layout->tp, 1,
                        false};
    tp_passes passes = matrix_passes(run, &output, 1, tokens, wide_rate(run), run->output_width);

    add_traffic(&passes, run, run->constants->logit_passes * tokens * output.outputs,
                run->constants->other_kernels);
    return passes;
}
