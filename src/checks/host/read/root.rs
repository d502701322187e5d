//! The node's files under `host_root`. Paths are as the node sees them. Whatever is there and
//! cannot be read is kept as a gap, so None from a read needs no more handling.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    fmt::Display,
    fs,
    io::{self, Read},
    path::{Component, Path, PathBuf},
    rc::Rc,
};

use jiff::Timestamp;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::{
    checks::host::{decoding, disk::Room, place::Place},
    cluster::Memo,
    findings::Gap,
    input::{self, os_reason},
    limits::{HOST_BYTES, HOST_FILE_BYTES, HOST_ITEMS, Size},
};

/// As many as Linux follows in one path.
const MOST_LINKS: usize = 40;

pub struct Root {
    folder: PathBuf,
    gaps: RefCell<BTreeSet<Gap>>,
    bytes_read: Cell<usize>,
    /// What was read from the cluster for this node.
    pub reads: Rc<Memo>,
}

impl Root {
    pub fn open(folder: &Path) -> io::Result<Self> {
        fs::read_dir(folder)?;
        Ok(Self {
            folder: folder.canonicalize()?,
            gaps: RefCell::default(),
            bytes_read: Cell::default(),
            reads: Rc::default(),
        })
    }

    pub fn is_this_host(&self) -> bool {
        self.folder == Path::new("/")
    }

    pub fn gap(&self, place: impl Into<Place>, why: impl Display) {
        self.gap_in(place.into(), why);
    }

    pub fn gap_in(&self, source: impl Display, why: impl Display) {
        let what = format!("{source} was not fully judged");
        self.gaps.borrow_mut().insert(Gap::new(what, why));
    }

    /// For a search among files that need not be there, or be ours.
    pub fn without_gaps<T>(&self, read: impl FnOnce() -> T) -> T {
        let earlier = self.gaps.take();
        let found = read();
        self.gaps.replace(earlier);
        found
    }

    pub fn into_gaps(self) -> BTreeSet<Gap> {
        self.gaps.into_inner()
    }

    /// Also true where that cannot be told, so that a read follows and says why.
    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        !matches!(self.resolve(path.as_ref()), Ok(None))
    }

    /// For a file that another one names.
    pub fn require(&self, path: &Path, named_by: &str) {
        if !self.has(path) {
            self.gap(path, format!("{named_by} names it, but it does not exist"));
        }
    }

    pub fn is_folder(&self, path: impl AsRef<Path>) -> bool {
        matches!(self.resolve(path.as_ref()), Ok(Some(real)) if real.is_dir())
    }

    /// What it points at, if it is a link.
    pub fn link(&self, path: &Path) -> Option<PathBuf> {
        let folder = self.resolve(path.parent()?).ok()??;
        folder.join(path.file_name()?).read_link().ok()
    }

    pub fn modified(&self, path: impl AsRef<Path>) -> Option<Timestamp> {
        let time = self.read(path.as_ref(), |real| real.metadata()?.modified())?;
        time.try_into().ok()
    }

    pub fn text(&self, path: impl AsRef<Path>) -> Option<String> {
        let text = input::read_text(&self.bytes(&path)?[..], HOST_FILE_BYTES);
        text.map_err(|error| self.gap(path, error)).ok()
    }

    pub fn bytes(&self, path: impl AsRef<Path>) -> Option<Vec<u8>> {
        self.read(path.as_ref(), |real| {
            // Opening a FIFO would wait, and opening a device may act on it.
            if !real.metadata()?.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            if self.bytes_read.get() > HOST_BYTES {
                let limit = Size(HOST_BYTES);
                let why = format!("the node's files together pass the limit of {limit}");
                return Err(io::Error::other(why));
            }
            let mut bytes = vec![];
            let mut file = fs::File::open(real)?.take(HOST_FILE_BYTES as u64 + 1);
            if file.read_to_end(&mut bytes)? > HOST_FILE_BYTES {
                let too_large = input::Error::TooLarge(Size(HOST_FILE_BYTES));
                return Err(io::Error::other(too_large));
            }
            self.bytes_read.update(|sum| sum + bytes.len());
            Ok(bytes)
        })
    }

    pub fn yaml(&self, path: &Path) -> Option<Value> {
        let document = decoding::first_document(&self.bytes(path)?);
        document.map_err(|error| self.gap(path, error)).ok()
    }

    /// What is there of a path with `*` or `?` in it, sorted.
    pub fn matches(&self, pattern: &Path) -> Vec<PathBuf> {
        let mut found = vec![PathBuf::new()];
        for part in pattern.iter().map(|it| it.to_string_lossy()) {
            if !part.contains(['*', '?']) {
                found.iter_mut().for_each(|path| path.push(&*part));
                continue;
            }
            let wanted = WildMatch::new(&part);
            let fits = |path: &PathBuf| {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                wanted.matches(&name) && (part.starts_with('.') || !name.starts_with('.'))
            };
            let folders = found.iter().filter(|it| self.is_folder(it));
            let entries = folders.flat_map(|it| self.list(it)).filter(fits);
            let entries = few_enough(entries.take(HOST_ITEMS + 1).collect());
            found = entries
                .map_err(|error| self.gap(pattern, error))
                .unwrap_or_default();
        }
        found.retain(|path| self.has(path));
        found
    }

    /// A folder's entries, sorted.
    pub fn list(&self, path: impl AsRef<Path>) -> Vec<PathBuf> {
        let path = path.as_ref();
        let entries = self.read(path, |real| {
            let entries = fs::read_dir(real)?.take(HOST_ITEMS + 1);
            let entries = entries.map(|entry| Ok(path.join(entry?.file_name())));
            few_enough(entries.collect::<io::Result<_>>()?)
        });
        let mut entries = entries.unwrap_or_default();
        entries.sort();
        entries
    }

    /// All that is below a folder, in order. Links to folders are not followed.
    pub fn walk(&self, path: &Path) -> Vec<(PathBuf, u64)> {
        let files = self.read(path, |real| {
            let (mut found, mut folders) = (vec![], vec![PathBuf::new()]);
            while let Some(folder) = folders.pop() {
                for entry in fs::read_dir(real.join(&folder))? {
                    let entry = entry?;
                    let metadata = match entry.metadata() {
                        // etcd removes old logs as it runs.
                        Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                        other => other?,
                    };
                    let name = folder.join(entry.file_name());
                    found.push((path.join(&name), metadata.len()));
                    found = few_enough(found)?;
                    folders.extend(metadata.is_dir().then_some(name));
                }
            }
            Ok(found)
        });
        let mut files = files.unwrap_or_default();
        files.sort();
        files
    }

    /// Of the file system that holds `path`, or would hold it.
    pub fn room(&self, path: &Path) -> Option<Room> {
        self.read(path.ancestors().find(|it| self.has(it))?, |real| {
            let space = rustix::fs::statvfs(real)?;
            Ok(Room {
                for_root: space.f_bfree.saturating_mul(space.f_frsize),
                for_all: space.f_bavail.saturating_mul(space.f_frsize),
            })
        })
    }

    fn read<T>(&self, path: &Path, read: impl FnOnce(&Path) -> io::Result<T>) -> Option<T> {
        let real = self.resolve(path).transpose()?;
        let result = real.and_then(|real| read(&real));
        result
            .map_err(|error| self.gap(path, os_reason(&error)))
            .ok()
    }

    /// Follows links as if the root were `/`. The kernel can do that only from 5.6 on.
    fn resolve(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        let (mut real, mut rest) = (self.folder.clone(), path.to_owned());
        let (mut links, mut is_a_link) = (0, false);
        loop {
            let mut components = rest.components();
            let Some(next) = components.next() else {
                return Ok(Some(real));
            };
            let mut after = components.as_path().to_owned();
            match next {
                Component::RootDir => real.clone_from(&self.folder),
                Component::ParentDir if real != self.folder => drop(real.pop()),
                Component::Normal(name) => {
                    real.push(name);
                    match real.symlink_metadata() {
                        Ok(metadata) if metadata.is_symlink() => {
                            links += 1;
                            if links > MOST_LINKS {
                                return Err(rustix::io::Errno::LOOP.into());
                            }
                            is_a_link |= after.as_os_str().is_empty();
                            after = real.read_link()?.join(after);
                            real.pop();
                        }
                        Ok(_) => {}
                        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                        Err(_) if is_a_link => {
                            return Err(io::Error::other("it is a link to nothing"));
                        }
                        Err(_) => return Ok(None),
                    }
                }
                _ => {}
            }
            rest = after;
        }
    }
}

fn few_enough<T>(entries: Vec<T>) -> io::Result<Vec<T>> {
    if entries.len() > HOST_ITEMS {
        let why = format!("it holds more than {HOST_ITEMS} entries");
        return Err(io::Error::other(why));
    }
    Ok(entries)
}
