// A library of custom operators for ONNX Runtime. acme.Twice doubles a float32[4].

#include <onnxruntime_c_api.h>

static const OrtApi* api;

static void* create(const OrtCustomOp* op, const OrtApi* table, const OrtKernelInfo* info) {
  return &api;
}
static void destroy(void* kernel) {}
static const char* name(const OrtCustomOp* op) { return "Twice"; }
static const char* provider(const OrtCustomOp* op) { return NULL; }
static size_t one(const OrtCustomOp* op) { return 1; }
static ONNXTensorElementDataType floats(const OrtCustomOp* op, size_t index) {
  return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
}
static OrtCustomOpInputOutputCharacteristic required(const OrtCustomOp* op, size_t index) {
  return INPUT_OUTPUT_REQUIRED;
}

static void compute(void* kernel, OrtKernelContext* context) {
  const int64_t size = 4;
  const OrtValue* input;
  OrtValue* output;
  float *x, *y;
  if (api->KernelContext_GetInput(context, 0, &input) ||
      api->KernelContext_GetOutput(context, 0, &size, 1, &output) ||
      api->GetTensorMutableData((OrtValue*)input, (void**)&x) ||
      api->GetTensorMutableData(output, (void**)&y)) {
    abort();
  }
  for (int i = 0; i < size; ++i) y[i] = 2 * x[i];
}

static const OrtCustomOp twice = {.version = 8,
                                  .CreateKernel = create,
                                  .GetName = name,
                                  .GetExecutionProviderType = provider,
                                  .GetInputType = floats,
                                  .GetInputTypeCount = one,
                                  .GetOutputType = floats,
                                  .GetOutputTypeCount = one,
                                  .KernelCompute = compute,
                                  .KernelDestroy = destroy,
                                  .GetInputCharacteristic = required,
                                  .GetOutputCharacteristic = required};

OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  api = base->GetApi(8);
  OrtCustomOpDomain* domain;
  OrtStatus* status = api->CreateCustomOpDomain("acme", &domain);
  if (!status) status = api->CustomOpDomain_Add(domain, &twice);
  return status ? status : api->AddCustomOpDomain(options, domain);
}
