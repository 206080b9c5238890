//! The CEL that several policies share. It uses nothing newer than Kubernetes 1.30, and reads v1beta1 and v1beta2.

/// A named CEL expression. In it `$object` is the object, and `$name` an earlier variable.
pub type Variable = (&'static str, String);

/// A Cluster's topology, the name of its class, and its pools.
pub fn topology() -> Vec<Variable> {
    vec![
        ("topology", "$object.?spec.?topology.orValue({})".to_owned()),
        ("className", "$topology.?classRef.?name.orValue($topology.?class.orValue(''))".to_owned()),
        ("pools", "$topology.?workers.?machineDeployments.orValue([])".to_owned()),
    ]
}

/// The Cluster's variables and each list of overrides, as `{title, variables}`.
pub fn places() -> Variable {
    let places = "[
        {'title': dyn('spec.topology.variables'), 'variables': dyn($topology.?variables.orValue([]))},
        {'title': dyn('the overrides of the control plane'),
         'variables': dyn($topology.?controlPlane.?variables.?overrides.orValue([]))}
    ] + $pools.map(pool,
        {'title': dyn('the overrides of pool ' + pool.name), 'variables': dyn(pool.?variables.?overrides.orValue([]))})";
    ("places", places.to_owned())
}

/// The value of a variable for `pool`: an override replaces the Cluster's value whole.
pub fn effective(variable: &str, otherwise: &str) -> String {
    format!(
        "(pool.?variables.?overrides.orValue([]) + $topology.?variables.orValue([]))
            .filter(variable, variable.name == {variable})[?0].?value.orValue({otherwise})"
    )
}

/// The entries of an object's or a pool's `unstick.io/silence`.
pub fn silences_of(object: &str) -> String {
    format!(r"{object}.?metadata.?annotations[?'unstick.io/silence'].orValue('').findAll(r'[^,\s]+')")
}

/// Extra args as a list of `{name, value}`, which v1beta1 has as a map.
pub fn args_as_list(args: &str) -> String {
    format!(
        "[{args}.orValue([])].map(args,
            type(args) == list ? dyn(args) : dyn(args.map(name, {{'name': dyn(name), 'value': dyn(args[name])}})))[0]"
    )
}

/// `faults`, from a list of texts that each hold any number of sentences, one to a line.
///
/// Nested lists are joined by [`LINES`] on the way, since CEL has no `flatten` before Kubernetes 1.34.
pub fn faults(lines: &str) -> Variable {
    ("faults", format!(r"({lines}).{LINES}.split('\n').filter(fault, fault != '')"))
}

pub const LINES: &str = r"join('\n')";
