/* What a large model's answer is about, and what it takes for granted. */
#include "planners/llm_advice.h"

#include "planners/llm_estimate.h"
#include "topo/assumptions.h"

char *tp_llm_title(const tp_llm_run *run, const tp_llm_estimate *estimate)
{
    g_autofree char *size = g_strdup_printf("%.3g billion parameters", tp_llm_parameters(&run->model) / 1e9);
    const char *name = run->model.title ? run->model.title : size;

    if (run->serving)
        return g_strdup_printf("%s, prompts of %d tokens and answers of %d, %s with %.3g-bit weights", name,
                               run->prompt, run->generate, tp_precision_names[run->precision],
                               8 * run->weight_width);
    return g_strdup_printf("%s, %d sequences of %d tokens a step, %s", name, estimate->batch, run->sequence,
                           tp_precision_names[run->precision]);
}

static void assume_best_attention(GArray *made, const tp_llm_run *run, tp_groups *groups,
                                  const tp_llm_estimate *estimate)
{
    static const char best[] =
        "Attention runs on the GPU's best kernels, such as cuDNN's or FlashAttention-3.";
    tp_llm_run older = *run;

    older.given.attention = TP_ATTENTION_FLASH2;
    double loss =
        tp_estimate_layout(&older, groups, &estimate->layout).step_seconds / estimate->step_seconds - 1;
    if (loss < 0.01)
        tp_assume(made, TP_ASSUMED, "--attention", "%s", best);
    else
        tp_assume(made, TP_ASSUMED, "--attention",
                  "%s With FlashAttention-2 ('flash2'), which much plain PyTorch code runs, a step takes "
                  "%.0f%% longer.",
                  best, 100 * loss);
}

static void assume_training(GArray *made, const tp_llm_run *run, const tp_workload *stated, tp_groups *groups,
                            const tp_llm_estimate *estimate)
{
    const tp_llm_layout *layout = &estimate->layout;

    if (!stated->llm.sequence)
        tp_assume(made, TP_ASSUMED, "--seq", "Sequences have %d tokens.", run->sequence);
    if (run->rounds_batch)
        tp_assume(
            made, TP_ASSUMED, "--global-batch",
            "A step has up to %d sequences (%.3g million tokens): as many as the replicas share evenly.",
            run->global_batch, 1e-6 * run->global_batch * run->sequence);
    if (run->early_attention)
        tp_assume(
            made, TP_ASSUMED, "--attention",
            "'flash' is taken for the first flash kernels, as in the published runs of GPT-style models. "
            "Current ones ('tuned', the default) are %.1f times as fast.",
            run->compute->tuned_attention_efficiency / run->compute->early_attention_efficiency);
    else if (run->flash && !stated->llm.attention)
        assume_best_attention(made, run, groups, estimate);
    tp_assume(made, TP_ASSUMED, NULL,
              "The software is Megatron-LM with Transformer Engine, or as tuned, and nothing fails. Unfused "
              "PyTorch takes more memory and time: without torch.compile, TorchTitan takes a sixth longer.");
    if (tp_first_stage_is_short(run, layout))
        tp_assume(made, TP_ASSUMED, "--pp", "The first and last stages have a layer less than the fullest.");
    if (!stated->overlap)
        tp_assume(made, TP_ASSUMED, "--overlap", "%s",
                  run->overlap
                      ? "Communication runs beside computing where it can."
                      : "Nothing overlaps with computing, as in the software of plain attention's time.");
    if (!stated->llm.sequence_parallel && layout->tp > 1)
        tp_assume(made, TP_ASSUMED, "--seq-parallel", "Sequence parallelism is %s.",
                  tp_splits_sequence(run, layout) ? "on" : "off");
    if (stated->gradient_bytes <= 0)
        tp_assume(made, TP_ASSUMED, "--grad-bytes",
                  "Gradients are %.0f-bit, and the optimizer is Adam with 32-bit state.",
                  8 * run->gradient_width);
}

static void assume_serving(GArray *made, const tp_llm_run *run, const tp_workload *stated)
{
    if (!stated->llm.prompt)
        tp_assume(made, TP_ASSUMED, "--prompt", "Prompts have %d tokens, and none is cached.", run->prompt);
    if (!stated->llm.generate)
        tp_assume(made, TP_ASSUMED, "--generate", "Answers have %d tokens.", run->generate);
    if (!run->requests)
        tp_assume(made, TP_ASSUMED, "--requests",
                  "Under load, there are as many requests as the cache holds, and at most 256 for each GPU.");
    if (stated->llm.weight_bits <= 0 && !stated->precision)
        tp_assume(made, TP_ASSUMED, "--weight-bits",
                  "The layers' weights have %.3g bits%s, and are multiplied in %s.", 8 * run->weight_width,
                  run->attention_width > run->weight_width ? ", but 16 in attention" : "",
                  tp_precision_names[run->precision]);
    if (stated->llm.cache_bits <= 0)
        tp_assume(made, TP_ASSUMED, "--cache-bits", "The key-value cache has %.0f bits.",
                  8 * run->cache_width);
    tp_assume(
        made, TP_ASSUMED, NULL,
        "The engine is as lean as vLLM or SGLang, and does not speculate. Serving times are not fitted to "
        "measurements: trust their ratios more than their values.");
}

tp_assumption *tp_llm_assumptions(const tp_llm_run *run, const tp_workload *stated, tp_groups *groups,
                                  const tp_llm_estimate *estimate)
{
    const tp_llm_model *model = &run->model;
    GArray *made = tp_assumptions_new();

    if (stated->parameters > 0)
        tp_assume(made, TP_ASSUMED, "--model",
                  "The model is a dense transformer like Llama, with %d layers of width %d.", model->layers,
                  model->hidden);
    if (stated->precision && tp_name_index(tp_precision_names, stated->precision) != (int)run->precision)
        tp_assume(made, TP_INFERRED, NULL, "The %s has no FP8, so it runs in %s.", run->gpu.title,
                  tp_precision_names[run->precision]);
    if (run->serving)
        assume_serving(made, run, stated);
    else
        assume_training(made, run, stated, groups, estimate);
    if (run->mixed)
        tp_assume(made, TP_ASSUMED, "--devices",
                  "The GPUs differ, and all get equal work: each counts as the slowest, the %s, with the "
                  "least memory of any.",
                  run->gpu.title);
    if (model->linear_layers || model->selected_tokens)
        tp_assume(made, TP_ASSUMED, NULL,
                  "%s attention runs as efficiently as flash attention, which no fitted run confirms.",
                  model->linear_layers ? "Linear" : "Sparse");
    if (model->experts)
        tp_assume(made, TP_ASSUMED, NULL,
                  "Tokens spread evenly over the experts. Their speed rests much on software: published runs "
                  "of one layout differ by a half between releases.");
    if (!run->compute->measured)
        tp_assume(made, TP_ASSUMED, "--catalog",
                  "No measured run bears on the %s's kernels; they are taken to reach %.0f%% of its peak.",
                  run->gpu.title, 100 * run->compute->matrix_efficiency);
    return tp_assumptions_finish(made);
}
