/* A large model's answer in words. */
#pragma once

#include "planners/llm_step.h"

/* "Llama 3 70B, 2048 sequences of 8192 tokens, bf16" */
char *tp_llm_title(const tp_llm_run *run, const tp_llm_estimate *estimate);

/* For a report whose layouts are listed. */
void tp_list_llm_findings(tp_llm_report *report, const tp_llm_run *run, const tp_job *job,
                          const tp_workload *workload, tp_groups *groups);

/* `stated` is what the user said of the run. */
tp_assumption *tp_llm_assumptions(const tp_llm_run *run, const tp_workload *stated, tp_groups *groups,
                                  const tp_llm_estimate *estimate);
