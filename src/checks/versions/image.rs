//! The tag of a workload's image, which is all that kubeadm knows of its version.

use k8s_openapi::api::core::v1::PodSpec;

use crate::model::pod_spec::image_tag;

/// That of the first container; empty if it has none.
pub fn tag(pod: Option<&PodSpec>) -> &str {
    let image = pod.and_then(|pod| pod.containers.first()?.image.as_deref());
    image.map_or("", image_tag)
}

/// Major, minor and patch of `v1.2.3`, with or without a suffix.
pub fn numbers(version: &str) -> Option<[u32; 3]> {
    let release = version
        .trim_start_matches('v')
        .split(['-', '+', '~'])
        .next()?;
    let numbers: Option<Vec<_>> = release.split('.').map(|part| part.parse().ok()).collect();
    numbers?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn neither_a_port_nor_a_digest_is_a_tag() {
        for (image, expected, parsed) in [
            (
                "registry.k8s.io/etcd:3.5.21-0",
                "3.5.21-0",
                Some([3, 5, 21]),
            ),
            (
                "mirror:5000/coredns:v1.12.0@sha256:00",
                "v1.12.0",
                Some([1, 12, 0]),
            ),
            ("mirror:5000/coredns@sha256:00", "", None),
            ("coredns:1.12", "1.12", None),
        ] {
            let pod = typed(json!({"containers": [{"name": "a", "image": image}]}));
            assert_eq!((tag(Some(&pod)), numbers(expected)), (expected, parsed));
        }
    }
}
