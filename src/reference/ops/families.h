#pragma once

#include "reference/engine/call.h"

// Each family of operators adds its kernels to the table.
namespace ulpine {

const KernelTable& kernel_table();

void add_activation_kernels(KernelTable& table);
void add_arithmetic_kernels(KernelTable& table);
void add_attention_kernels(KernelTable& table);
void add_cast_kernels(KernelTable& table);
void add_constant_kernels(KernelTable& table);
void add_control_kernels(KernelTable& table);
void add_convolution_kernels(KernelTable& table);
void add_cumulative_sum_kernels(KernelTable& table);
void add_deform_conv_kernels(KernelTable& table);
void add_determinant_kernels(KernelTable& table);
void add_einsum_kernels(KernelTable& table);
void add_expert_kernels(KernelTable& table);
void add_feature_kernels(KernelTable& table);
void add_filtering_kernels(KernelTable& table);
void add_function_kernels(KernelTable& table);
void add_fused_attention_kernels(KernelTable& table);
void add_fused_norm_kernels(KernelTable& table);
void add_fused_product_kernels(KernelTable& table);
void add_gather_kernels(KernelTable& table);
void add_gradient_kernels(KernelTable& table);
void add_grid_kernels(KernelTable& table);
void add_linear_model_kernels(KernelTable& table);
void add_logic_kernels(KernelTable& table);
void add_matmul_kernels(KernelTable& table);
void add_max_pool_kernels(KernelTable& table);
void add_ngram_kernels(KernelTable& table);
void add_normalization_kernels(KernelTable& table);
void add_own_kernels(KernelTable& table);
void add_packed_weight_kernels(KernelTable& table);
void add_packing_kernels(KernelTable& table);
void add_pooling_kernels(KernelTable& table);
void add_quantization_kernels(KernelTable& table);
void add_quantized_operator_kernels(KernelTable& table);
void add_random_kernels(KernelTable& table);
void add_ranking_kernels(KernelTable& table);
void add_recurrent_kernels(KernelTable& table);
void add_reduction_kernels(KernelTable& table);
void add_region_kernels(KernelTable& table);
void add_reshaping_kernels(KernelTable& table);
void add_resize_kernels(KernelTable& table);
void add_scatter_kernels(KernelTable& table);
void add_sequence_kernels(KernelTable& table);
void add_signal_kernels(KernelTable& table);
void add_slicing_kernels(KernelTable& table);
void add_softmax_kernels(KernelTable& table);
void add_stateful_kernels(KernelTable& table);
void add_step_kernels(KernelTable& table);
void add_suppression_kernels(KernelTable& table);
void add_tree_kernels(KernelTable& table);
void add_unpooling_kernels(KernelTable& table);

}  // namespace ulpine
