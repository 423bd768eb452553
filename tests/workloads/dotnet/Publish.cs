// Publish FORM HOST PARTS NAME OUT: binds a host to PARTS/NAME.dll, with the SDK's own library.
// Unless FORM is "folder", it then bundles the assemblies of PARTS into the single file OUT/NAME.
using System;
using System.IO;
using System.Linq;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

var (form, host, parts, name, output) = (args[0], args[1], args[2], args[3], args[4]);
HostWriter.CreateAppHost(host, Path.Combine(parts, name), name + ".dll");
if (form != "folder") {
	var options = form == "compressed" ? BundleOptions.EnableCompression : BundleOptions.None;
	new Bundler(name, output, options, targetFrameworkVersion: Environment.Version)
		.GenerateBundle(Directory.GetFiles(parts).Where(path => !path.EndsWith(".so"))
			.Select(path => new FileSpec(path, Path.GetFileName(path))).ToList());
}
