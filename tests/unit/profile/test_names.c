#include "profile/names.h"
#include "unit.h"

static const char *fitted(const char *name, size_t columns)
{
	struct buf text auto_buf = { 0 };

	name_add_fitted(&text, name, columns);
	REQUIRE_OK(buf_status(&text));
	return unit_format("%s", buf_str(&text));
}

TEST(a_name_loses_its_package_then_its_file_then_its_class)
{
	const char *name = "com.shop.checkout.Cart.total (Cart.java)";

	CHECK_STR(fitted(name, 40), name);
	CHECK_STR(fitted(name, 39), "..shop.checkout.Cart.total (Cart.java)");
	CHECK_STR(fitted(name, 24), "..Cart.total (Cart.java)");
	CHECK_STR(fitted(name, 23), "..checkout.Cart.total");
	CHECK_STR(fitted(name, 11), "..total");
	CHECK_STR(fitted(name, 4), "to..");
}

TEST(the_function_stays_in_every_language)
{
	static const char *const cases[][2] = {
		{ "std::map<std::string, int>::find(std::string const&) const",
		  "..find(..) const" },
		{ "very::long::space::Stream::operator<<(int)", "..operator<<(..)" },
		{ "github.com/shop/checkout.(*Cart).Total.func1", "..Total.func1" },
		{ "<shop::Cart as core::fmt::Debug>::fmt::{{closure}}", "..fmt::{{closure}}" },
		{ "Shop\\Checkout\\Baskets\\Cart::total (cart.php)", "..Cart::total" },
		{ "Shop::Checkout::Baskets::Cart#total (cart.rb)", "..Cart#total" },
		{ "outer_function.<locals>.inner (<frozen a.b>)", "..<locals>.inner" },
		{ "parse_the_whole_header.constprop.0", "parse_the_whole_.." },
		{ "[libsomething.so.1.2+0x1a2b0]", "[libsomething.so.." },
		{ "日本語.日本語.日本語.関数", "..日本語.関数" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		CHECK_STR(fitted(cases[i][0], 18), cases[i][1]);
}

TEST(any_name_fits_any_width)
{
	static const char *const parts[] = { "a", "Bc", ".", "::", "(", ")",	    " (",
					     "<", ">",	"{", "/",  "é", "operator", "日" };

	for (int round = 0; round < 5000; round++) {
		const size_t columns = 2 + unit_random_below(20);
		struct buf name auto_buf = { 0 };

		for (size_t i = unit_random_below(16); i; i--)
			buf_puts(&name, parts[unit_random_below(ARRAY_SIZE(parts))]);
		REQUIRE(name_columns(fitted(buf_str(&name), columns)) <= columns);
	}
}
