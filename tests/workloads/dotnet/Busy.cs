// Busy SCENE SECONDS: prints "ready", and runs the scene for that much CPU time.
using System;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Shop;

public static unsafe class Busy {
	static long sink;

	[DllImport("libc")] static extern int clock_gettime(int clock, long *time);

	static double CpuSeconds() {
		const int ThreadCpuTime = 3;
		long *time = stackalloc long[2];
		clock_gettime(ThreadCpuTime, time);
		return time[0] + time[1] / 1e9;
	}

	[MethodImpl(NoInlining)]
	public static long Spin(long x, int count) {
		for (int i = 0; i < count; i++)
			x = x * 31 + i;
		return x;
	}

	// Once it is optimised, Wrapper has no frame pointer.
	[MethodImpl(NoInlining)] static long Wrapper(long x) => Spin(x, 100000) + 1;

	[MethodImpl(NoInlining)]
	static void Frameless() {
		for (int i = 0; i < 10; i++)
			sink += Wrapper(sink);
	}

	// Calls: methods so short that most samples fall in a prologue, an epilogue or a stub.
	interface IShape { long Area(long x); }
	struct A {} struct B {} struct C {} struct D {}
	class Shape<T> : IShape { [MethodImpl(NoInlining)] public long Area(long x) => Leaf(x) + 1; }
	static readonly IShape[] shapes = {
		new Shape<A>(), new Shape<B>(), new Shape<C>(), new Shape<D>() };
	class Holder { public object item; }
	static readonly Holder holder = new();

	[MethodImpl(NoInlining)] static long Leaf(long x) => x + 1;
	[MethodImpl(NoInlining)] static void Store(Holder to, object item) => to.item = item;

	[MethodImpl(NoInlining)]
	static long Saves(long a, long b, long c, long d, long e) => Leaf(a) + a + b + c + d + e;

	[MethodImpl(NoInlining)]
	static long Allocates(int count) {
		long *numbers = stackalloc long[count];
		numbers[0] = Leaf(count);
		return numbers[0] + count;
	}

	[MethodImpl(NoInlining)]
	static long Switches(long x) {
		switch (x & 7) {
		case 0: return Leaf(x) + x;
		case 1: return Leaf(x) - x;
		case 2: return Leaf(x) * x;
		case 3: return Leaf(x) ^ x;
		case 4: return Leaf(x) | x;
		default: return x;
		}
	}

	[MethodImpl(NoInlining)] static long TailCalls(long x) => Leaf(Leaf(x) + x);

	[MethodImpl(NoInlining)]
	static long Cleans(long x) {
		try { return Leaf(x); } finally { sink += Leaf(x); }
	}

	[MethodImpl(NoInlining)]
	static long Round(int i) {
		Store(holder, shapes);
		return shapes[i & 3].Area(i) + Saves(i, i, i, i, i) + Allocates(1 + (i & 3)) +
		       Switches(i) + TailCalls(i) + Cleans(i);
	}

	[MethodImpl(NoInlining)]
	static void Calls() {
		for (int i = 0; i < 20000; i++)
			sink += Round(i);
	}

	// Shares: prints the CPU time of each of three methods.
	[MethodImpl(NoInlining)] static void Small() => sink += Spin(sink, 1000000) + 1;
	[MethodImpl(NoInlining)] static void Medium() => sink += Spin(sink, 3000000) + 1;
	[MethodImpl(NoInlining)] static void Large() => sink += Spin(sink, 6000000) + 1;
	static readonly Action[] parts = { Small, Medium, Large };
	static readonly double[] spent = new double[parts.Length];

	static void Shares() {
		for (int i = 0; i < parts.Length; i++) {
			double start = CpuSeconds();
			parts[i]();
			spent[i] += CpuSeconds() - start;
		}
	}

	// Deep: 300 frames of over 2 KB, more than any sample's copy of a stack.
	struct Block { public fixed byte bytes[2000]; }

	[MethodImpl(NoInlining)]
	static long Descend(int depth) {
		Block block;
		block.bytes[depth] = 1;
		if (depth > 1)
			return Descend(depth - 1) + block.bytes[depth / 2];
		Calls();
		// Through the library's precompiled code.
		Array.Sort(new[] { "b", "a" }, Compare);
		return 0;
	}

	[MethodImpl(NoInlining)] static int Compare(string a, string b) => (int)Spin(0, 500000) & 1;

	// Churn: each dynamic method is freed at once, and the next takes its place.
	static Func<long> Invent(string name, int rounds = 2000000) {
		var method = new DynamicMethod(name, typeof(long), null);
		var code = method.GetILGenerator();
		code.Emit(OpCodes.Ldc_I8, 1L);
		code.Emit(OpCodes.Ldc_I4, rounds);
		code.Emit(OpCodes.Call, typeof(Busy).GetMethod("Spin"));
		code.Emit(OpCodes.Neg);
		code.Emit(OpCodes.Ret);
		return method.CreateDelegate<Func<long>>();
	}

	[MethodImpl(NoInlining)] static void Even() => sink += Invent("even")();
	[MethodImpl(NoInlining)] static void Odd() => sink += Invent("odd")();
	static readonly Random random = new(1);

	static Func<long> kept; // so that the heap of such methods stays

	static void Churn() {
		if (kept == null)
			sink += (kept = Invent("kept"))();
		if (random.Next(2) == 0)
			Even();
		else
			Odd();
		for (int i = 0; i < 3; i++) {
			GC.Collect();
			GC.WaitForPendingFinalizers();
		}
	}

	[MethodImpl(NoInlining)] static void Throw() => throw new InvalidOperationException();
	[MethodImpl(NoInlining)] static int Dereference(int[] numbers) => numbers.Length;

	static void Throws() {
		try { Throw(); } catch (InvalidOperationException) { sink += Spin(sink, 10000); }
		try { Dereference(null); } catch (NullReferenceException) { sink += Spin(sink, 10000); }
	}

	// Litters: a long list stays alive, so each collection that garbage brings about is slow.
	class Link { public Link next; }
	static Link list;

	[MethodImpl(NoInlining)]
	static void Litter() {
		list = null;
		for (int i = 0; i < 1000000; i++)
			list = new Link { next = list };
	}

	[MethodImpl(NoInlining)]
	static void Compile() {
		for (int i = 0; i < 300; i++)
			sink += Invent("new", 1)();
	}

	static void Litters() {
		Litter();
		Compile();
		Frameless();
	}

	// Collects: another thread keeps stopping this one, which the runtime may do by replacing
	// one of its return addresses.
	static void StartCollector() => new Thread(() => {
		for (;; Thread.Yield())
			GC.Collect(0);
	}) { IsBackground = true }.Start();

	[MethodImpl(NoInlining)]
	static void Naps() {
		Thread.Sleep(2);
		sink += Spin(sink, 100000);
	}

	static void Main(string[] args) {
		Action scene = args[0] switch {
			"frameless" => Frameless,
			"calls" or "collects" => Calls,
			"naps" => Naps,
			"shares" => Shares,
			"deep" => () => Descend(300),
			"churn" => Churn,
			"throws" => Throws,
			"litters" => Litters,
			_ => throw new ArgumentException(args[0]),
		};
		if (args[0] == "collects")
			StartCollector();
		Console.WriteLine("ready");
		for (double end = CpuSeconds() + double.Parse(args[1]); CpuSeconds() < end;)
			scene();
		Console.WriteLine(string.Join(' ', args[0] != "litters" ? spent : [
			GC.GetTotalPauseDuration().TotalSeconds,
			System.Runtime.JitInfo.GetCompilationTime(currentThread: true).TotalSeconds]));
	}
}
