#include "base/foreign_files.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace ulpine {
namespace {

struct ForeignFormat {
  std::string_view extensions;
  const char* what;
  const char* way_in;
  std::string_view mark = {};  // among its first bytes
};

constexpr size_t kMarkedBytes = 8;

constexpr auto kForeignModels = std::to_array<ForeignFormat>({
    {".ort", "in ONNX Runtime's own format", "give the .onnx file that it was converted from",
     "ORTM"},
    {".tflite", "a TensorFlow Lite model",
     "convert it: python -m tf2onnx.convert --tflite FILE --output model.onnx", "TFL3"},
    {".pt .pth .ckpt", "a PyTorch checkpoint or TorchScript",
     "give a .py file that loads it as f and has inputs(), or a .pt2 from torch.export.save"},
    {".safetensors", "a file of tensors, without a graph",
     "give a .py file that loads it as f and has inputs(); inputs go to --input"},
    {".gguf", "a GGUF model", "export the model that it was made from to ONNX", "GGUF"},
    {".h5 .hdf5 .keras", "a Keras model",
     "export it: model.export(\"model.onnx\", format=\"onnx\")"},
    {".engine .plan .trt", "a TensorRT engine",
     "give the .onnx file that it was built from, with the engine's outputs as --got"},
    {".xml", "XML, as of OpenVINO's own format",
     "give the .onnx file that it was converted from, with -b openvino"},
    {".bin .raw .data .onnx_data", "raw data or weights, without a graph",
     "give the model that it belongs to, or a .py file that loads it; a raw input goes to --input "
     "2x3xf32=@FILE"},
    {".npy .npz .csv .tsv", "a file of data",
     "name the model first, and give this with --input or --got", "NUMPY"},
});

constexpr auto kForeignValues = std::to_array<ForeignFormat>({
    {".pt .pth .pkl .pickle", "a pickle, which can run code and is never loaded",
     "save it with numpy.save(FILE, tensor.numpy()), or with safetensors.torch.save_file"},
    {".bin .raw .dat", "raw data, without a shape or a type",
     "give those before it, as in 2x3xf32=@FILE"},
    {".csv .tsv .txt", "CSV or other text",
     "convert it: numpy.save(\"x.npy\", numpy.loadtxt(FILE, \"float32\", delimiter=\",\"))"},
    {".png .jpg .jpeg .wav .flac", "an image or a sound",
     "prepare it as your application does, and save the result with numpy.save"},
    {".h5 .hdf5 .mat", "HDF5 or a file of MATLAB", "save its arrays with numpy.savez"},
});

void refuse_if_among(std::span<const ForeignFormat> formats, const std::filesystem::path& path,
                     std::string_view bytes) {
  for (const auto& [extensions, what, way_in, mark] : formats) {
    const bool marked =
        !mark.empty() && bytes.substr(0, kMarkedBytes).find(mark) != std::string::npos;
    if (marked || std::ranges::count(split_on(extensions, ' '), extension_of(path)) > 0)
      throw InputError(fmt::format("it is {}", what), way_in);
  }
}

}  // namespace

void refuse_foreign_model(const std::filesystem::path& path, std::string_view bytes) {
  refuse_if_among(kForeignModels, path, bytes);
}

void refuse_foreign_values(const std::filesystem::path& path, std::string_view bytes) {
  refuse_if_among(kForeignValues, path, bytes);
}

}  // namespace ulpine
