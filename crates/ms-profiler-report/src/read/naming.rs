//! What names say about operators and ranks.

use std::path::Path;

use crate::Rank;
use crate::model::{Call, Interval, Names};

/// An Ascend kernel's type, for Level0 and for traces, which state none:
/// `aclnnMm_MatMulCommon_MatMul`, `trans_TransData_0`, `Default/MatMul-op3` and `MatMul12`.
pub(super) fn ascend_type(name: &str) -> &str {
    let last = name.rsplit('/').next().unwrap_or(name);
    let is_serial =
        |part: &str| part.trim_start_matches("op").bytes().all(|byte| byte.is_ascii_digit());
    let mut parts = last.rsplit(['_', '-']).skip_while(|part| is_serial(part));
    match parts.next() {
        Some(part) if part.starts_with(|c: char| c.is_ascii_uppercase()) => {
            // `MatMulV3` has a version where `MatMul12` has a serial number.
            let stem = part.trim_end_matches(|c: char| c.is_ascii_digit());
            if stem.ends_with(|c: char| c.is_ascii_lowercase()) { stem } else { part }
        }
        _ => last.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_'),
    }
}

/// A host span's name, less the scope and serial number of a MindSpore operator.
pub(super) fn host_type(name: &str) -> &str {
    if name.contains('/') && name.contains("-op") { ascend_type(name) } else { name }
}

/// A CUDA kernel's function, without its result type, template arguments and parameters.
pub(super) fn cuda_type(name: &str) -> &str {
    const ANONYMOUS: &str = "(anonymous namespace)::";
    let mut name = name.strip_prefix("void ").unwrap_or(name);
    while let Some(at) = name.find(['<', '(']).filter(|&at| at > 0 || name.starts_with(ANONYMOUS)) {
        match name[at..].strip_prefix(ANONYMOUS) {
            Some(rest) => name = rest,
            None => return name[..at].trim_end(),
        }
    }
    name
}

/// `hcom_allReduce__586_2_1` is call 2 of the group whose hash ends in 586.
pub(super) fn ascend_call(name: &str, time: Interval, names: &mut Names) -> Call {
    let mut parts =
        name.strip_prefix("hcom_").unwrap_or_default().split('_').filter(|part| !part.is_empty());
    let op = parts.next().unwrap_or_else(|| ascend_type(name));
    let mut numbers = parts.filter(|part| part.bytes().all(|byte| byte.is_ascii_digit()));
    let (group, seq) = match (numbers.next(), numbers.next()) {
        (Some(group), Some(seq)) => (group, Some(seq)),
        (seq, _) => ("", seq),
    };
    Call {
        seq: seq.and_then(|seq| seq.parse().ok()),
        ..Call::new(time, names.shared(op), names.shared(group))
    }
}

/// The number after `rank` in the name of a file or of a folder close above it.
pub(super) fn rank_in(path: &Path) -> Option<Rank> {
    path.iter().rev().take(2).find_map(|name| {
        let name = name.to_str()?.to_ascii_lowercase();
        let digits = name.rsplit_once("rank")?.1.trim_start_matches(['_', '-']);
        digits.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().map(Rank::new)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_lose_their_decoration() {
        let ascend = [
            "aclnnMm_MmCommon_MatMulV3",
            "trans_TransData_0",
            "a/b/Conv2D-op3",
            "Add12",
            "fused_kernel_7",
        ];
        assert_eq!(
            ascend.map(ascend_type),
            ["MatMulV3", "TransData", "Conv2D", "Add", "fused_kernel"]
        );
        let cuda = ["void at::(anonymous namespace)::pool<4>(int)", "sm80_gemm", "<x>"];
        assert_eq!(cuda.map(cuda_type), ["pool", "sm80_gemm", "<x>"]);
    }
}
