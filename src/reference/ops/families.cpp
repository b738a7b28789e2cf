#include "reference/ops/families.h"

namespace ulpine {

const KernelTable& kernel_table() {
  static const KernelTable table = [] {
    KernelTable all;
    add_activation_kernels(all);
    add_arithmetic_kernels(all);
    add_attention_kernels(all);
    add_cast_kernels(all);
    add_constant_kernels(all);
    add_control_kernels(all);
    add_convolution_kernels(all);
    add_cumulative_sum_kernels(all);
    add_deform_conv_kernels(all);
    add_determinant_kernels(all);
    add_einsum_kernels(all);
    add_expert_kernels(all);
    add_feature_kernels(all);
    add_filtering_kernels(all);
    add_function_kernels(all);
    add_fused_attention_kernels(all);
    add_fused_norm_kernels(all);
    add_fused_product_kernels(all);
    add_gather_kernels(all);
    add_gradient_kernels(all);
    add_grid_kernels(all);
    add_linear_model_kernels(all);
    add_logic_kernels(all);
    add_matmul_kernels(all);
    add_max_pool_kernels(all);
    add_ngram_kernels(all);
    add_normalization_kernels(all);
    add_own_kernels(all);
    add_packed_weight_kernels(all);
    add_packing_kernels(all);
    add_pooling_kernels(all);
    add_quantization_kernels(all);
    add_quantized_operator_kernels(all);
    add_random_kernels(all);
    add_ranking_kernels(all);
    add_recurrent_kernels(all);
    add_reduction_kernels(all);
    add_region_kernels(all);
    add_reshaping_kernels(all);
    add_resize_kernels(all);
    add_scatter_kernels(all);
    add_sequence_kernels(all);
    add_signal_kernels(all);
    add_slicing_kernels(all);
    add_softmax_kernels(all);
    add_stateful_kernels(all);
    add_step_kernels(all);
    add_suppression_kernels(all);
    add_tree_kernels(all);
    add_unpooling_kernels(all);
    return all;
  }();
  return table;
}

}  // namespace ulpine
