#include "passes/roles.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>

#include <utility>

namespace ulpine::scan {
namespace {

using llvm::StringRef;

// `words` has a space before and after each.
bool among(StringRef word, StringRef words) {
  return !word.empty() && words.contains(" " + word.str() + " ");
}

void drop_any_prefix(StringRef& name, std::initializer_list<StringRef> prefixes) {
  llvm::any_of(prefixes, [&](StringRef prefix) { return name.consume_front(prefix); });
}

struct Spellings {
  StringRef format;
  StringRef in_names;
  StringRef in_instructions;
};

const Spellings kSpellings[] = {
    {"f64", " double double2 f64 fp64 ", " d pd sd "},
    {"f32", " float float2 floats float32 f32 fp32 ", " f ff f32x4 ps psx ss "},
    {"tf32", " tf32 ", " "},
    {"f16", " half half2 halfraw halfraw2 float16 f16 fp16 ", " h f16x2 ph phx sh "},
    {"bf16", " bfloat bfloat16 bfloat162 bfloat16raw bfloat16raw2 bf16 bf16raw bf162raw ",
     " bf16x2 "},
    {"f8", " fp8 fp8x2 ", " "},
    {"f8e4m3", " e4m3 ue4m3 fp8e4m3 fp8e4m3fn fp8e4m3fnuz ", " e4m3x2 e4m3x4 hf8 hf8s "},
    {"f8e5m2", " e5m2 fp8e5m2 fp8e5m2fnuz ", " e5m2x2 e5m2x4 bf8 bf8s "},
    {"f8e5m3", " fp8e5m3fnu ", " "},
    {"f8e8m0", " e8m0 e8m0x2 fp8e8m0fnu ", " ue8m0x2 "},
    {"f6", " fp6 fp6x2 ", " "},
    {"f6e2m3", " e2m3 ", " e2m3x2 e2m3x4 "},
    {"f6e3m2", " e3m2 ", " e3m2x2 e3m2x4 "},
    {"f4e2m1", " fp4 fp4x2 e2m1 ", " e2m1x2 e2m1x4 "},
};

const Format* format_spelled(StringRef word, bool in_instruction) {
  for (const Spellings& row : kSpellings) {
    if (among(word, row.in_names) || (in_instruction && among(word, row.in_instructions))) {
      return format_named(row.format);
    }
  }
  return nullptr;
}

bool names_integer(StringRef word) {
  return among(word, " int uint short ushort ll ull char uchar s16 u16 s32 u32 s64 u64 ");
}

Role between(StringRef from, StringRef to, bool in_instruction) {
  const Format* source = format_spelled(from, in_instruction);
  const Format* target = format_spelled(to, in_instruction);
  if (source != nullptr && target != nullptr) return conversion(source, target);
  if (target != nullptr && is_narrow(*target) && names_integer(from)) {
    return conversion(format_named("int"), target);
  }
  // Some of these go through float on old devices, which is not the user's doing.
  if ((source != nullptr && names_integer(to)) || (target != nullptr && names_integer(from))) {
    return {Action::other};
  }
  return {};
}

// "float22half2" is float2 to half2, so each 2 is tried as the "to".
Role split_at_two(StringRef word, bool in_instruction) {
  for (size_t at = word.find('2'); at != StringRef::npos; at = word.find('2', at + 1)) {
    Role role = between(word.take_front(at), word.drop_front(at + 1), in_instruction);
    if (role.known()) return role;
  }
  return {};
}

// `words` are those of its name. There is no other way to round to a power of two.
Role with_rounding(Role role, llvm::ArrayRef<StringRef> words) {
  role.directed =
      role.narrows() && is_narrow(*role.to) && role.to->precision > 1 &&
      llvm::any_of(words, [](StringRef word) { return among(word, " rz rd ru rm rp "); });
  return role;
}

Role conversion_in(StringRef name, char separator, bool in_instruction) {
  llvm::SmallVector<StringRef> words;
  name.split(words, separator, -1, false);
  llvm::erase_if(words, [](StringRef word) { return word == "ieee" || word == "fnuz"; });
  for (size_t i = 0; i < words.size(); ++i) {
    Role role = split_at_two(words[i], in_instruction);
    if (i > 0 && i + 1 < words.size()) {
      if (words[i] == "to") role = between(words[i - 1], words[i + 1], in_instruction);
      if (words[i] == "from") role = between(words[i + 1], words[i - 1], in_instruction);
    }
    if (role.known()) return with_rounding(role, words);
  }
  return {};
}

struct NamedConversion {
  StringRef names, from, to;
  bool directed = false;
};

// Those whose names do not say both formats.
const NamedConversion kNamedConversions[] = {
    {" round_to_nearest_even F32ToBf16 ", "f32", "bf16"},
    {" bits_from_f32 truncate_to_bfloat16 ", "f32", "bf16", true},
    {" f32_from_bits Bf16ToF32 _mm_cvtsbh_ss _mm_cvtpbh_ps _mm256_cvtpbh_ps _mm512_cvtpbh_ps ",
     "bf16", "f32"},
    {" half2floatsse _cvtsh_ss ", "f16", "f32"},
};

struct Family {
  Action action;
  bool listed;
  StringRef names;
};

// Names of the C library, of LLVM's intrinsics and of PTX, without their type suffixes.
const Family kFamilies[] = {
    {Action::exp, true, " exp exp2 exp10 expm1 ex2 pow powi sinh cosh "},
    {Action::log, true, " log log2 log10 log1p lg2 "},
    {Action::divide, true, " fdivide rcp rcp14 rcp28 rsqrt rsqrt14 rsqrt28 fmod remainder "},
    {Action::periodic, true, " sin cos tan sincos sinpi cospi sincospi "},
    {Action::function, true,
     " sqrt cbrt rcbrt hypot rhypot asin acos atan atan2 "
     "tanh asinh acosh atanh erf erfc erfcx erfinv erfcinv lgamma tgamma normcdf normcdfinv j0 j1 "
     "jn y0 y1 yn cyl_bessel_i0 cyl_bessel_i1 "},
    {Action::choose, false,
     " abs fabs min max fmin fmax minnum maxnum minimum maximum minimumnum maximumnum "},
    {Action::round, false, " trunc floor ceil nearbyint "},
    {Action::compare, false,
     " isnan isinf isfinite finite signbit fpclass set setp eq ne lt le gt ge equ neu ltu leu gtu "
     "geu beq bne blt ble bgt bge bequ bneu bltu bleu bgtu bgeu "},
    {Action::add, false, " add fadd fma fmuladd cmadd mma wmma wgmma dpbf16ps "},
    {Action::multiply, false, " mul fmul ldexp scalbn "},
    {Action::subtract, false, " sub fsub fdim "},
    {Action::divide, false, " div fdiv "},
    {Action::move, false, " neg copysign mov prmt shfl selp movmatrix canonicalize "},
    {Action::function, false, " round rint roundeven lround llround lrint llrint saturate "},
};

Role family_of(StringRef stem, StringRef shown, bool approximate = false) {
  for (const Family& family : kFamilies) {
    if (!among(stem, family.names)) continue;
    return {.action = family.action,
            .math = family.listed || approximate ? shown.str() : "",
            .approximate = approximate};
  }
  return {};
}

// exp, expf or expl
Role c_function(StringRef name, StringRef shown, bool approximate = false) {
  Role role = family_of(name, shown, approximate);
  if (!role.known() && (name.ends_with("f") || name.ends_with("l"))) {
    role = family_of(name.drop_back(), shown, approximate);
  }
  return role;
}

// hexp, h2exp, __hadd2_rn, htanh_approx
Role half_function(StringRef name) {
  StringRef stem = name.ltrim('_');
  if (!stem.consume_front("h")) return {};
  stem.consume_front("2");
  const bool approximate = stem.ends_with("_approx");
  stem = stem.split('_').first;
  Role role = family_of(stem, name, approximate);
  return role.known() || !stem.consume_back("2") ? role : family_of(stem, name, approximate);
}

// __expf, __fdividef, __fadd_rn, and their bodies in libdevice
Role device_function(StringRef name) {
  StringRef stem = name;
  if (stem.consume_front("__nv_fast_")) return c_function(stem, "__" + stem.str(), true);
  const bool in_libdevice = stem.consume_front("__nv_");
  if (!in_libdevice && !stem.consume_front("__")) return {};
  const auto [operation, rounding] = stem.rsplit('_');
  if (among(rounding, " rn rz ru rd ")) {
    return c_function(operation.drop_front(), "__" + stem.str());
  }
  if (in_libdevice) return c_function(stem, stem);
  return c_function(stem, name, has_fast_version(stem) && stem.ends_with("f"));
}

// The format of CUDA's overloaded functions, by their mangled name or their file.
const Format* overload_in(StringRef context) {
  if (context.contains("bfloat16") || context.contains("bf16")) return format_named("bf16");
  return context.contains("__half") || context.contains("fp16") ? format_named("f16") : nullptr;
}

// An instruction names the type of its result first.
Role with_result(Role role, llvm::ArrayRef<StringRef> words) {
  role.sums = llvm::is_contained(words, "mma") || llvm::is_contained(words, "mma_async");
  for (const StringRef word : words) {
    const Format* format = format_spelled(word, word.size() > 2);
    if (format == nullptr && word != "s32") continue;
    // Tensor cores sum in nothing narrow but f16. Their intrinsics may name only the operands.
    if (format != nullptr && is_narrow(*format) && (!role.sums || format->name == "f16")) {
      role.in = format;
    }
    break;
  }
  return role;
}

Role role_of_opcode(StringRef opcode) {
  llvm::SmallVector<StringRef> words;
  opcode.split(words, '.');
  const StringRef stem = words.front();
  if (stem == "cvt") {
    const auto [rest, from] = opcode.rsplit('.');
    const Role role = between(from, rest.rsplit('.').second, true);
    return role.converts() ? with_rounding(role, words) : Role{Action::other};
  }
  if ((stem == "atom" || stem == "red") && opcode.contains(".add")) {
    return with_result({Action::atomic_add}, words);
  }
  if (among(stem, " ld ldmatrix ") || opcode.contains(".load.")) return {Action::move};
  if (opcode.contains(".store.")) return {Action::other};
  const bool approximate = opcode.contains(".approx") || opcode.starts_with("div.full");
  const Role role = family_of(stem, approximate ? stem.str() + ".approx" : stem.str(), approximate);
  return role.known() ? with_result(role, words) : Role{Action::other};
}

std::string without_comments(StringRef text) {
  std::string code;
  while (!text.empty()) {
    if (text.starts_with("//") || text.starts_with("/*")) {
      text = text.drop_front(2).split(text[1] == '/' ? "\n" : "*/").second;
      code += ' ';
    } else {
      code += text.front();
      text = text.drop_front();
    }
  }
  return code;
}

// Which instruction of several says most about the whole.
int weight(const Role& role) {
  if (role.converts()) return role.narrows() ? 6 : 5;
  if (!role.math.empty()) return 4;
  if (role.sums) return 3;
  if (role.action == Action::other) return 1;
  return role.known() && role.action != Action::move ? 2 : 0;
}

}  // namespace

Role conversion(const Format* from, const Format* to) {
  return from == to ? Role{Action::move} : Role{Action::convert, from, to};
}

bool has_fast_version(StringRef math) {
  math.consume_back("f");
  return among(math, " exp exp10 log log2 log10 pow sin cos tan sincos tanh fdivide ");
}

Role role_of_conversion_name(StringRef name) {
  const Role role = conversion_in(name, '_', false);
  return role.converts() && role.from->name != "int" ? role : Role{};
}

Role role_of_library_name(StringRef name, StringRef context) {
  for (const NamedConversion& row : kNamedConversions) {
    if (!among(name, row.names)) continue;
    Role role = conversion(format_named(row.from), format_named(row.to));
    role.directed = row.directed;
    return role;
  }
  if (name == "__low2float" || name == "__high2float") {
    const Format* from = overload_in(context);
    return conversion(from != nullptr ? from : format_named("f16"), format_named("f32"));
  }
  if (Role role = conversion_in(name, '_', false); role.known()) return role;
  if (name.starts_with("atomicAdd")) {
    return {.action = Action::atomic_add, .in = overload_in(context)};
  }
  for (const StringRef prefix :
       {"__low", "__high", "__halves", "__shfl", "make_half2", "make_bfloat162", "__half_as_",
        "__bfloat16_as_", "__float_as_", "__nv_float_as_"}) {
    if (name.starts_with(prefix)) return {Action::move};
  }
  for (const StringRef suffix : {"_as_half", "_as_bfloat16", "int_as_float"}) {
    if (name.ends_with(suffix)) return {Action::move};
  }
  Role role = half_function(name);
  role.in = overload_in(context);
  return role.known() ? role : device_function(name);
}

Role role_of_standard_name(StringRef name) {
  if (among(name, " printf fprintf sprintf snprintf vprintf ")) return {Action::print};
  // Instructions have these names, but no function that computes does.
  if (among(name, " set add sub mul div mov eq ne lt le gt ge ")) return {};
  return c_function(name, name);
}

Role role_of_intrinsic(StringRef name) {
  drop_any_prefix(name, {"llvm.experimental.constrained.", "llvm.vector.reduce.", "llvm.is.",
                         "llvm.vp.", "llvm."});
  if (name.consume_front("nvvm.")) {
    const Role role = conversion_in(name, '.', true);
    return role.known() ? role : role_of_opcode(name);
  }
  if (!name.consume_front("x86.")) {
    const StringRef stem = name.split('.').first;
    const Role role = family_of(stem, stem);
    return role.known() ? role : Role{Action::other};
  }
  for (StringRef word : llvm::split(name, '.')) {
    if (Role role = family_of(word, word, word.starts_with("rcp") || word.starts_with("rsqrt"));
        role.known()) {
      return role;
    }
    word.consume_front("v");
    if (!word.consume_front("cvt")) continue;
    drop_any_prefix(word, {"ne2", "nee", "neo", "ne", "2", "bias"});
    if (!word.consume_back("128") && !word.consume_back("256")) word.consume_back("512");
    if (Role role = split_at_two(word, true); role.known()) return role;
  }
  return {Action::other};
}

Role role_of_assembly(StringRef text) {
  const std::string code = without_comments(text);
  // Before sm_90, bfloat16 is widened by putting it in the upper half of a register.
  std::string packed = code;
  llvm::erase_if(packed, llvm::isSpace);
  if (StringRef(packed).trim("{};") == "mov.b32$0,{0,$1") {
    return conversion(format_named("bf16"), format_named("f32"));
  }
  Role whole{Action::move};
  for (StringRef statement : llvm::split(code, ';')) {
    statement = statement.ltrim("{}$() \t\n");
    if (statement.starts_with("@")) statement = llvm::getToken(statement).second;
    const StringRef opcode = llvm::getToken(statement).first;
    if (opcode.empty() || opcode.starts_with(".")) continue;
    Role role = role_of_opcode(opcode);
    if (weight(role) > weight(whole)) whole = std::move(role);
  }
  return whole;
}

const Format* variant_in(StringRef text, const Format* format) {
  for (const Format& variant : kFormats) {
    if (is_variant(variant, *format) && text.contains(variant.name.substr(2))) return &variant;
  }
  return format;
}

}  // namespace ulpine::scan
