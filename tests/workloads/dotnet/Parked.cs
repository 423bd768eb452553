// Parks a thread under each kind of frame, and prints .NET's own trace of it, root first:
// "SCENE frame;frame;...". Then it prints "ready".
using System;
using System.Collections;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Linq.Expressions;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Tasks;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Shop;

public static class Parked {
	static readonly SemaphoreSlim parked = new(0);
	static int sink;

	static string NameOf(Type type) =>
		type.DeclaringType != null ? NameOf(type.DeclaringType) + "." + type.Name
		: type.Namespace != null ? type.Namespace + "." + type.Name : type.Name;

	static string NameOf(MethodBase method) =>
		method.DeclaringType == null ? $"{method.Name} (dynamic)"
		: $"{NameOf(method.DeclaringType)}.{method.Name} (" + (method.Module.Assembly.IsDynamic
			? method.Module.Assembly.GetName().Name : method.Module.ScopeName) + ")";

	[MethodImpl(NoInlining)]
	public static int Park() {
		var frames = Enumerable.Reverse(new StackTrace().GetFrames())
			.Select(f => NameOf(f.GetMethod()));
		Console.WriteLine($"{Thread.CurrentThread.Name} {string.Join(';', frames)}");
		parked.Release();
		Thread.Sleep(Timeout.Infinite);
		return sink;
	}

	public struct Item : IComparable<Item> {
		public int CompareTo(Item other) => Park() + 1;
	}

	class Cart<T> {
		[MethodImpl(NoInlining)] public Cart() => sink += Total<long>() + 1;
		[MethodImpl(NoInlining)] int Total<U>() => new Line().Größe + 1;

		class Line {
			public int Größe { [MethodImpl(NoInlining)] get => Park() + 1; }
		}
	}

	class Parking : IEnumerable<int>, IEnumerator<int> {
		public IEnumerator<int> GetEnumerator() => this;
		IEnumerator IEnumerable.GetEnumerator() => this;
		public int Current => 0;
		object IEnumerator.Current => 0;
		public bool throws;
		public bool MoveNext() => throws && Throw() > 0;
		public void Reset() {}
		public void Dispose() => sink += Park();
	}

	static IEnumerable<int> Iterate() { yield return Park(); }

	static async Task Resume(Task task) {
		await task;
		Park();
	}

	[MethodImpl(NoInlining)] static int Throw() => throw new InvalidOperationException();

	[MethodImpl(NoInlining)]
	static void Finally() {
		try {
			sink++;
		} finally {
			try { sink++; } finally { Park(); }
		}
	}

	[MethodImpl(NoInlining)]
	static void Catch() {
		try { Throw(); } catch (InvalidOperationException) { Park(); }
	}

	[MethodImpl(NoInlining)]
	static void Filter() {
		try { Throw(); } catch (Exception) when (Park() > 0) {}
	}

	[MethodImpl(NoInlining)]
	static void Allocate(int count) {
		Span<int> numbers = stackalloc int[count];
		numbers[0] = Park();
		sink += numbers[sink];
	}

	unsafe struct Page { public fixed byte bytes[20000]; }

	[MethodImpl(NoInlining)]
	static unsafe void LargeFrame(int count) {
		Page page;
		Span<int> numbers = stackalloc int[count];
		page.bytes[sink] = (byte)Park();
		sink += page.bytes[numbers[0]];
	}

	// It starts without optimisation, and is replaced while it loops.
	[MethodImpl(NoInlining)]
	static void LongLoop() {
		long a = 1, b = 2, c = 3;
		for (int i = 0; i < 2000000; i++) {
			a += b ^ i; b += c; c += a;
			if (i == 1000000)
				sink += Park();
		}
		sink += (int)(a + b + c);
	}

	[MethodImpl(NoInlining | AggressiveOptimization)] static int Frameless() => Park() + 1;
	[MethodImpl(NoInlining)] static int Descend(int n) => (n > 0 ? Descend(n - 1) : Park()) + 1;

	[DllImport("libc")]
	static extern unsafe void qsort(int *items, nint count, nint size,
				 delegate* unmanaged<int *, int *, int> compare);
	[UnmanagedCallersOnly] static unsafe int Compare(int *a, int *b) => Park() + 1;

	[MethodImpl(NoInlining)]
	static unsafe void CallBack() {
		int *items = stackalloc int[2];
		qsort(items, 2, sizeof(int), &Compare);
	}

	static void EmitCall(ILGenerator code) {
		code.Emit(OpCodes.Call, typeof(Parked).GetMethod("Park"));
		code.Emit(OpCodes.Neg);
		code.Emit(OpCodes.Ret);
	}

	static void Dynamic() {
		var method = new DynamicMethod("Invented", typeof(int), null);
		EmitCall(method.GetILGenerator());
		sink += method.CreateDelegate<Func<int>>()();
	}

	static void Emitted() {
		var module = AssemblyBuilder.DefineDynamicAssembly(new("Proxies"), AssemblyBuilderAccess.Run)
			.DefineDynamicModule("Proxies");
		var other = module.DefineType("Made.Other", TypeAttributes.Public);
		var outer = module.DefineType("Made.Outer", TypeAttributes.Public);
		var inner = outer.DefineNestedType("Inner", TypeAttributes.NestedPublic);
		foreach (var type in new[] { inner, other, outer })
			EmitCall(type.DefineMethod("Call" + type.Name, MethodAttributes.Public |
				MethodAttributes.Static, typeof(int), null).GetILGenerator());
		other.CreateType();
		outer.CreateType();
		sink += inner.CreateType().GetMethod("CallInner").CreateDelegate<Func<int>>()();
	}

	[MethodImpl(NoInlining)] public static int Forward(Func<int> next) => next() + 1;

	// A second copy of this assembly, which has no file and can be unloaded.
	static void Plugin() {
		var bytes = File.ReadAllBytes(Path.Combine(AppContext.BaseDirectory, "Parked.dll"));
		var copy = new AssemblyLoadContext(null, true).LoadFromStream(new MemoryStream(bytes));
		sink += copy.GetType("Shop.Parked").GetMethod("Forward")
			.CreateDelegate<Func<Func<int>, int>>()(Park);
	}

	static void Main() {
		var scenes = new Dictionary<string, ThreadStart> {
			["generic"] = () => new Cart<string>(),
			["value_generic"] = () => new Cart<Item>(),
			["own_argument"] = () => new List<Item> { new(), new() }.Sort(),
			["precompiled"] = () => Array.Sort(new[] { "b", "a" }, (a, b) => Park()),
			["linq"] = () => Iterate().Select(n => n + 1).Where(n => n > 0).ToList(),
			["library_finally"] = () => new List<int>(new Parking()),
			["unwinding"] = () => {
				try { new List<int>(new Parking { throws = true }); } catch (Exception) {}
			},
			["async"] = () => {
				var source = new TaskCompletionSource();
				_ = Resume(source.Task);
				source.SetResult();
			},
			["finally"] = Finally,
			["catch"] = Catch,
			["filter"] = Filter,
			["stackalloc"] = () => Allocate(100),
			["large_frame"] = () => LargeFrame(100),
			["osr"] = LongLoop,
			["frameless"] = () => Frameless(),
			["deep"] = () => Descend(900),
			["callback"] = CallBack,
			["reflection"] = () => typeof(Parked).GetMethod("Park").Invoke(null, null),
			["dynamic"] = Dynamic,
			["expression"] = () => Expression.Lambda<Func<int>>(Expression.Negate(
				Expression.Call(typeof(Parked).GetMethod("Park")))).Compile()(),
			["emitted"] = Emitted,
			["plugin"] = Plugin,
		};
		foreach (var (name, scene) in scenes) {
			new Thread(scene) { Name = name }.Start();
			parked.Wait();
		}
		Console.WriteLine("ready");
	}
}
