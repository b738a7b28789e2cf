#pragma once

#include "reference/engine/call.h"

// Each family of operators adds its kernels to the table.
namespace ulpine {

const KernelTable& kernel_table();

void add_activation_kernels(KernelTable& table);
void add_arithmetic_kernels(KernelTable& table);
void add_cast_kernels(KernelTable& table);
void add_constant_kernels(KernelTable& table);
void add_control_kernels(KernelTable& table);
void add_convolution_kernels(KernelTable& table);
void add_filtering_kernels(KernelTable& table);
void add_function_kernels(KernelTable& table);
void add_gather_kernels(KernelTable& table);
void add_matmul_kernels(KernelTable& table);
void add_normalization_kernels(KernelTable& table);
void add_quantization_kernels(KernelTable& table);
void add_ranking_kernels(KernelTable& table);
void add_reduction_kernels(KernelTable& table);
void add_reshaping_kernels(KernelTable& table);
void add_scatter_kernels(KernelTable& table);
void add_sequence_kernels(KernelTable& table);
void add_slicing_kernels(KernelTable& table);
void add_softmax_kernels(KernelTable& table);
void add_step_kernels(KernelTable& table);

}  // namespace ulpine
