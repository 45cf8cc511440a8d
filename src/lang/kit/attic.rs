//! Old products, moved out of a build's way so that only what it makes is tested.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::manifest::{folder, within};

/// Puts everything back when it is dropped, unless the build has succeeded.
#[derive(Default)]
pub struct Attic {
    folder: PathBuf,
    taken: Mutex<Vec<PathBuf>>,
    /// These go back even after a success, unless the build has made them anew.
    borrowed: Vec<PathBuf>,
}

impl Attic {
    pub fn new(folder: PathBuf) -> Self {
        let taken = Mutex::default();
        Self {
            folder,
            taken,
            borrowed: Vec::new(),
        }
    }

    pub fn take(&self, file: &Path) {
        if move_file(file, &within(&self.folder, file)).is_ok() {
            let mut taken = self.taken.lock().expect("no holder panics");
            taken.push(file.to_owned());
        }
    }

    pub fn borrow(&mut self, file: PathBuf) {
        if move_file(&file, &within(&self.folder, &file)).is_ok() {
            self.borrowed.push(file);
        }
    }

    pub fn keep(&self) {
        self.taken.lock().expect("no holder panics").clear();
    }
}

impl Drop for Attic {
    fn drop(&mut self) {
        let taken = self.taken.get_mut().into_iter().flatten();
        for file in taken
            .chain(&mut self.borrowed)
            .filter(|file| !file.is_file())
        {
            // Only a folder that we took is replaced, and what is there now is a failed install.
            if within(&self.folder, file).is_dir() {
                let _ = fs::remove_dir_all(&file);
            }
            let _ = move_file(&within(&self.folder, file), file);
        }
    }
}

fn move_file(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder(to))?;
    fs::rename(from, to).or_else(|_| {
        let modified = from.metadata()?.modified()?;
        fs::copy(from, to)?;
        fs::File::open(to)?.set_modified(modified)?;
        fs::remove_file(from)
    })
}
