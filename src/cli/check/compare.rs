//! Compares a script's uses of host functions with the bindings.

use scriptlift_common::check::{Binding, Bindings, Finding, HostUse, Kind, Rules};

/// Compares each use of a host function with the bindings. Returns the findings of the kinds `unbound` and `signature`.
pub(super) fn uses_with_bindings(
    uses: &[HostUse],
    bindings: &Bindings,
    rules: &Rules,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for used in uses {
        let named: Vec<_> = bindings.named(&used.name.name, rules).collect();
        let (kind, message) = match named.first() {
            None if used.place.is_none() => continue,
            None => (Kind::Unbound, why_unbound(used, bindings)),
            Some(_) if named.iter().any(|binding| is_compatible(binding, used, rules)) => continue,
            Some(first) => {
                let same_count =
                    named.iter().find(|binding| binding.name.arguments == used.name.arguments);
                (Kind::Signature, why_incompatible(used, same_count.unwrap_or(first)))
            }
        };
        findings.push(Finding { kind, subject: used.name.text(), place: used.place, message });
    }
    findings
}

/// Returns whether a binding is compatible with a use, as far as their argument counts and signatures are known.
fn is_compatible(binding: &Binding, used: &HostUse, rules: &Rules) -> bool {
    if let (Some(bound), Some(passed)) = (binding.name.arguments, used.name.arguments)
        && bound != passed
    {
        return false;
    }
    match (&binding.signature, &used.signature) {
        (Some(bound), Some(call)) => bound.may_serve(call, rules),
        _ => true,
    }
}

/// Returns the message for a called function that the bindings lack.
fn why_unbound(used: &HostUse, bindings: &Bindings) -> String {
    if let Some(namesake) = bindings.in_any_case(&used.name.name).first() {
        format!("the bindings have only `{}`, and letter case matters in this VM", namesake.name)
    } else if used.may_be_script {
        "neither the bindings nor an include that was found has it".into()
    } else {
        "it is called, and the bindings lack it".into()
    }
}

/// Returns the message for a use that does not match its binding.
fn why_incompatible(used: &HostUse, binding: &Binding) -> String {
    let bound = binding.signature.as_ref().map(ToString::to_string).unwrap_or_default();
    let needed = used.signature.as_ref().map(ToString::to_string).unwrap_or_default();
    format!(
        "the script needs `{}{needed}`, but the bindings have `{}{bound}`",
        used.name, binding.name
    )
}
