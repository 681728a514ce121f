//! The shape of the source: the engine's floors, and no circle of imports in any crate.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use syn::visit::{self, Visit};
use syn::{Item, UseTree, Visibility};

/// From the top. Each may import only from those after it.
const FLOORS: [&str; 7] = ["api", "ops", "exec", "plan", "memory", "device", "base"];

const CRATES: [&str; 7] = [
    "layout/src/lib.rs",
    "kernels/src/lib.rs",
    "engine/src/lib.rs",
    "engine/cli/src/main.rs",
    "engine/python/src/lib.rs",
    "benches/workloads/src/lib.rs",
    "tests/src/lib.rs",
];

/// The path of a module, or of an item, from its crate's root.
type Name = Vec<String>;

/// What one file says of others. Its unit tests do not count.
#[derive(Default)]
struct File {
    own: Name,
    children: Vec<String>,
    /// The names that it passes on, and what each stands for.
    exports: BTreeMap<String, Name>,
    /// The names that it imports for itself. Its children can take those too.
    imports: BTreeMap<String, Name>,
    uses: Vec<Name>,
    /// How many modules without a file the visit is in.
    depth: usize,
}

impl File {
    /// `None` for a name of another crate, or a local one.
    fn absolute(&self, path: &[String]) -> Option<Name> {
        let ups = path.iter().take_while(|part| *part == "super").count();
        let (base, rest) = match path.first()?.as_str() {
            "crate" => (&[][..], &path[1..]),
            "self" => (&self.own[..], &path[1..]),
            "super" => (&self.own[..self.own.len() + self.depth.min(ups) - ups], &path[ups..]),
            child if self.children.iter().any(|name| name == child) => (&self.own[..], path),
            _ => return None,
        };
        Some([base, rest].concat())
    }

    fn add_use(&mut self, tree: &UseTree, mut path: Name, is_export: bool) {
        let (item, alias) = match tree {
            UseTree::Path(part) => {
                path.push(part.ident.to_string());
                return self.add_use(&part.tree, path, is_export);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.add_use(tree, path.clone(), is_export));
            }
            UseTree::Name(name) => (name.ident.to_string(), name.ident.to_string()),
            UseTree::Rename(name) => (name.ident.to_string(), name.rename.to_string()),
            UseTree::Glob(_) => ("self".into(), "*".into()),
        };
        path.extend(Some(item).filter(|item| item != "self"));
        let Some(name) = self.absolute(&path) else { return };
        if is_export {
            self.exports.insert(alias, name);
        } else {
            self.imports.extend((self.depth == 0).then(|| (alias, name.clone())));
            self.uses.push(name);
        }
    }
}

impl Visit<'_> for File {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(&item.tree, Vec::new(), !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.ident != "tests" {
            self.depth += 1;
            visit::visit_item_mod(self, item);
            self.depth -= 1;
        }
    }

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        let parts = path.segments.iter().map(|part| part.ident.to_string()).collect_vec();
        self.uses.extend(self.absolute(&parts).filter(|_| parts.len() > 1));
        visit::visit_path(self, path);
    }
}

struct Crate(BTreeMap<Name, File>);

impl Crate {
    fn read(root: &str) -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(root);
        let source = |name: &Name| {
            let path = root.with_file_name(name.iter().collect::<PathBuf>());
            let places = [path.with_extension("rs"), path.join("mod.rs")];
            let place = places.iter().find(|place| place.exists()).filter(|_| !name.is_empty());
            std::fs::read_to_string(place.unwrap_or(&root)).unwrap()
        };
        Self::parse(&source)
    }

    fn parse(source: &dyn Fn(&Name) -> String) -> Self {
        let (mut files, mut waiting) = (BTreeMap::new(), vec![Name::new()]);
        while let Some(own) = waiting.pop() {
            let syntax = syn::parse_file(&source(&own)).unwrap();
            let children = syntax.items.iter().filter_map(|item| match item {
                Item::Mod(child) if child.content.is_none() => Some(child.ident.to_string()),
                _ => None,
            });
            let children = children.filter(|name| name != "tests").collect_vec();
            waiting.extend(
                children.iter().map(|child| [&own[..], std::slice::from_ref(child)].concat()),
            );
            let mut file = File { own: own.clone(), children, ..File::default() };
            file.visit_file(&syntax);
            files.insert(own, file);
        }
        Self(files)
    }

    /// The file that defines a name.
    fn home(&self, name: &[String]) -> Name {
        let depth = (0..=name.len()).rfind(|&depth| self.0.contains_key(&name[..depth])).unwrap();
        let file = &self.0[&name[..depth]];
        match name.get(depth).and_then(|item| file.exports.get(item).or(file.imports.get(item))) {
            Some(other) => self.home(&[other, &name[depth + 1..]].concat()),
            None => file.own.clone(),
        }
    }

    /// The files of a circle, and those that lead from one circle to another.
    fn in_circles(&self) -> Vec<String> {
        let needs = |file: &File| file.uses.iter().map(|name| self.home(name)).collect_vec();
        let edges =
            self.0.values().flat_map(|file| needs(file).into_iter().map(|to| (&file.own, to)));
        let mut edges: BTreeSet<_> = edges.filter(|(from, to)| *from != to).collect();
        loop {
            let before = edges.clone();
            edges.retain(|(from, to)| {
                before.iter().any(|next| next.0 == to) && before.iter().any(|last| last.1 == **from)
            });
            if edges.len() == before.len() {
                return edges.iter().map(|(from, to)| format!("{from:?} -> {to:?}")).collect();
            }
        }
    }

    /// The imports that go up, or through the root.
    fn against_the_floors(&self) -> Vec<String> {
        let floor = |name: &Name| {
            FLOORS.iter().position(|&floor| name.first().is_some_and(|first| first == floor))
        };
        let imports = self.0.values().filter(|file| !file.own.is_empty()).flat_map(|file| {
            file.uses.iter().chain(file.exports.values()).map(move |name| (&file.own, name))
        });
        let wrong =
            imports.filter(|(own, name)| floor(own).zip(floor(name)).is_none_or(|(a, b)| a > b));
        wrong.map(|(own, name)| format!("{} imports {}", own.join("::"), name.join("::"))).collect()
    }
}

#[test]
fn a_floor_of_the_engine_imports_only_from_below() {
    let engine = Crate::read("engine/src/lib.rs");
    assert_eq!(engine.0[&Name::new()].children, FLOORS);
    assert_eq!(engine.against_the_floors(), [""; 0]);
}

#[test]
fn no_crate_has_a_circle_of_imports() {
    for root in CRATES {
        assert_eq!(Crate::read(root).in_circles(), [""; 0], "{root}");
    }
}

#[test]
fn both_checks_find_what_is_planted() {
    let planted = Crate::parse(&|name| match name.join("::").as_str() {
        "" => "mod exec; mod plan; pub use exec::Runner;".into(),
        "exec" => "use super::plan::Plan; pub struct Runner;".into(),
        _ => "pub struct Plan(crate::Runner); fn f() { crate::exec::g() }".into(),
    });
    assert_eq!(planted.against_the_floors(), ["plan imports Runner", "plan imports exec::g"]);
    assert_eq!(planted.in_circles().len(), 2);
}
