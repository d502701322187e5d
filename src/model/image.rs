//! The name of a container's image.

pub struct Image<'a> {
    /// All before the last slash.
    pub repository: Option<&'a str>,
    pub name: &'a str,
    /// Its tag, which is empty if it has only a digest. None if it has neither.
    pub pin: Option<&'a str>,
}

impl<'a> Image<'a> {
    pub fn parse(image: &'a str) -> Self {
        let (tagged, digest) = image.split_once('@').unzip();
        let tagged = tagged.unwrap_or(image);
        let (repository, last) = tagged.rsplit_once('/').unzip();
        let last = last.unwrap_or(tagged);
        let (name, tag) = last.split_once(':').unzip();
        Self {
            repository,
            name: name.unwrap_or(last),
            pin: tag.or(digest.and(Some(""))),
        }
    }

    /// Empty if it has none.
    pub fn tag(&self) -> &'a str {
        self.pin.unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::{super::version::numbers, *};

    #[test]
    fn neither_a_port_nor_a_digest_is_a_tag() {
        for (image, tag, parsed) in [
            ("k8s.io/etcd:3.5.21-0", "3.5.21-0", Some([3, 5, 21])),
            ("a:5000/b:v1.12.0@sha256:00", "v1.12.0", Some([1, 12, 0])),
            ("a:5000/b@sha256:00", "", None),
            ("coredns:1.12", "1.12", None),
        ] {
            assert_eq!((Image::parse(image).tag(), numbers(tag)), (tag, parsed));
        }
    }
}
