/* arm64's reader of instructions, compiled under other names on any host. Include it first. */
#pragma once

#define __TARGET_ARCH_arm64
#define arm64_access_of own_arm64_access_of
#define arm64_flow_of own_arm64_flow_of
#define code_follows_prologue arm64_code_follows_prologue
#define code_read arm64_code_read
#define code_read_from_entry arm64_code_read_from_entry
#define code_reading_rule arm64_code_reading_rule
#define machine_call_target arm64_machine_call_target
#define machine_code_mask arm64_machine_code_mask
#define machine_entry_end arm64_machine_entry_end
#define machine_find_prologue arm64_machine_find_prologue
#define machine_follows_call arm64_machine_follows_call
#define machine_follows_clone arm64_machine_follows_clone
#define machine_go_fp_offset arm64_machine_go_fp_offset
#define machine_go_goroutine_offset arm64_machine_go_goroutine_offset
#define machine_go_rule arm64_machine_go_rule
#define machine_is_new_thread arm64_machine_is_new_thread
#define machine_known_code arm64_machine_known_code
#define machine_look_behind arm64_machine_look_behind
#define machine_narrow_rule arm64_machine_narrow_rule
#define machine_reg arm64_machine_reg
#define machine_run arm64_machine_run
#define machine_runs arm64_machine_runs
#define path_forget arm64_path_forget
#define path_get arm64_path_get
#define path_load arm64_path_load
#define path_rule arm64_path_rule
#define path_rule_back arm64_path_rule_back
#define path_set arm64_path_set
#define path_start arm64_path_start
#define path_store arm64_path_store
#define value_distance arm64_value_distance
#define value_plus arm64_value_plus
#define value_slot arm64_value_slot

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "unwind/arm64/instruction.c"
#include "unwind/arm64/machine.c"
#include "unwind/arm64/run.c"
#include "unwind/code/path.c"
#include "unwind/code/search.c"
/* NOLINTEND(bugprone-suspicious-include) */
