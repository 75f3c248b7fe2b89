//! Local files appear whole or not at all.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};

use nilas_store::Storage;
use tempfile::TempDir;

fn inside(folder: &TempDir, name: &str) -> String {
    format!("{}/{name}", folder.path().display())
}

#[test]
fn a_file_is_replaced_only_when_it_is_finished() {
    let (folder, storage) = (TempDir::new().unwrap(), Storage::default());
    let path = inside(&folder, "new/folder/a");
    for (text, finish, expected) in [("first", true, "first"), ("dropped", false, "first"), ("next", true, "next")] {
        let (before, mut file) = (fs::read(&path).ok(), storage.create(&format!("file://{path}")).unwrap());
        file.write_all(text.as_bytes()).and_then(|()| file.flush()).unwrap();
        assert_eq!(fs::read(&path).ok(), before);
        if finish {
            file.finish().unwrap()
        } else {
            drop(file)
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), expected);
        assert_eq!(fs::read_dir(inside(&folder, "new/folder")).unwrap().count(), 1);
    }
}

#[test]
fn a_replaced_file_keeps_its_permissions_and_its_links() {
    let folder = TempDir::new().unwrap();
    let (real, link) = (inside(&folder, "real"), inside(&folder, "link"));
    fs::write(&real, "old").and_then(|()| fs::set_permissions(&real, fs::Permissions::from_mode(0o600))).unwrap();
    symlink(&real, &link).unwrap();
    Storage::default().create(&link).unwrap().finish().unwrap();
    let metadata = fs::metadata(&real).unwrap();
    assert_eq!((metadata.len(), metadata.permissions().mode() & 0o777), (0, 0o600));
}

#[test]
fn a_file_can_be_deleted_twice() {
    let (folder, storage) = (TempDir::new().unwrap(), &Storage::default());
    let path = &inside(&folder, "v1");
    storage.create(path).unwrap().finish().unwrap();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    storage.delete(path).and_then(|()| storage.delete(path)).unwrap();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn what_is_no_place_for_a_file_is_refused() {
    let folder = TempDir::new().unwrap();
    let cases =
        [(inside(&folder, ""), "not a regular file"), ("hdfs://host/a".into(), "the store 'hdfs' is not supported")];
    for (path, words) in cases {
        let error = Storage::default().create(&path).unwrap_err().to_string();
        assert!(error.contains(&path) && error.contains(words), "{error}");
    }
}
